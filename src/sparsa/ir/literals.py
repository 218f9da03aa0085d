"""Tensor and vector literals, and their contents as NumPy arrays."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import (
    BytesAttr,
    ComplexType,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerType,
    Signedness,
    TensorType,
)
from xdsl.ir import Attribute, Data
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from sparsa.runtime.dtypes import dtype_named

_FLOATS = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}


class Packed(NamedTuple):
    """A literal's type, its values, and its coordinates as 64-bit integers."""

    type: Any
    values: bytes
    coordinates: bytes = b""


class PackedAttr(Data[Packed]):
    """A literal that takes less room than its elements. `syntax.literals` reads and writes it."""

    @property
    def type(self) -> Any:
        """The type of the whole literal."""
        return self.data.type

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Packed:
        parser.raise_error("expected a literal")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<...> : {self.type}")


class SplatAttr(PackedAttr):
    """`dense<x>` of a tensor type, which may be huge."""

    name = "splat"


class SparseElementsAttr(PackedAttr):
    """`sparse<coordinates, values>`."""

    name = "sparse"


class MissingResourceAttr(Data[tuple[str, Any]]):
    """The name and type of a `dense_resource` whose bytes the file leaves out. It can be printed, but not compiled."""

    name = "dense_resource"

    @property
    def type(self) -> Any:
        """The type of the whole literal."""
        return self.data[1]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[str, Any]:
        parser.raise_error("expected a literal")

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_identifier_or_string_literal(self.data[0])
        printer.print_string(" : ")
        printer.print_attribute(self.type)


@dataclass(frozen=True)
class Literal:
    """A literal's contents. `values` has the whole shape, rank 0 for a splat, or an entry a row of `coordinates`."""

    shape: tuple[int, ...]
    values: np.ndarray
    coordinates: np.ndarray | None = None

    def elements(self) -> np.ndarray:
        """All of them, in the whole shape. Of duplicate entries the first counts, as in MLIR."""
        if self.coordinates is None:
            return np.broadcast_to(self.values, self.shape)
        elements = np.zeros(self.shape, self.values.dtype)
        elements[tuple(self.coordinates[::-1].T)] = self.values[::-1]
        return elements


def dtype_of(type: Attribute) -> np.dtype:
    """How elements of this type lie in memory. Raises `ValueError` if NumPy has no such dtype."""
    if isinstance(type, IndexType):
        return np.dtype(np.int64)
    if isinstance(type, IntegerType) and 0 < type.bitwidth <= 64:
        sign = "u" if type.signedness.data == Signedness.UNSIGNED else "i"
        return np.dtype(np.bool_ if type.bitwidth == 1 else f"{sign}{1 << ((type.bitwidth - 1) // 8).bit_length()}")
    if isinstance(type, ComplexType) and type.element_type.name in ("f32", "f64"):
        return np.dtype(f"c{type.element_type.bitwidth // 4}")
    if type.name not in _FLOATS:
        raise ValueError(f"literals of {type} are not supported")
    return dtype_named(_FLOATS[type.name])


def is_literal(attribute: Attribute | None) -> bool:
    """Whether `literal_of` takes it."""
    return isinstance(attribute, PackedAttr | DenseIntOrFPElementsAttr)


def literal_of(attribute: Any) -> Literal:
    """The contents of any `dense<>` or `sparse<>` attribute, read-only. Coordinates keep the order of the text."""
    shape, dtype = tuple(attribute.type.get_shape()), dtype_of(attribute.type.element_type)
    raw = attribute.data.values if isinstance(attribute, PackedAttr) else attribute.data.data
    values = np.frombuffer(raw, np.uint8) != 0 if dtype == np.bool_ else np.frombuffer(raw, dtype)
    if isinstance(attribute, SparseElementsAttr):
        coordinates = np.frombuffer(attribute.data.coordinates, np.int64).reshape(len(values), len(shape))
        return Literal(shape, values, coordinates)
    return Literal(shape, values.reshape(() if isinstance(attribute, SplatAttr) else shape))


def dense_attribute(type: Any, values: Any) -> Attribute:
    """The literal of `type` with these values; one value stands for all."""
    array = np.asarray(values, dtype_of(type.element_type))
    if array.size == 1 and isinstance(type, TensorType):
        return SplatAttr(Packed(type, array.tobytes()))
    repeats = math.prod(type.get_shape()) if array.size == 1 else 1
    return DenseIntOrFPElementsAttr(type, BytesAttr(array.tobytes() * repeats))

"""Turns Python values into the fields that a compiled function takes, and its fields back into values."""

import itertools
import os
import weakref
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from sparsa.array.construction.assembling import from_buffers
from sparsa.array.execution import as_operand
from sparsa.array.ops.conversion import convert
from sparsa.array.sparse_array import make_array
from sparsa.errors import ArgumentError, OperandTypeError, ShapeError
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.formats.syntax import parse_encoding
from sparsa.graph.kind import kind_of
from sparsa.mlir.programs.signatures import Slot
from sparsa.runtime.dtypes import dtype_named

_KIND_ORDER = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_widened: dict[int, tuple[np.ndarray, ...]] = {}
"""By the id of a live array, its index buffers in 64 bits. Structure never changes, so they are made once."""


@cache
def _array_encoding(text: str) -> Encoding:
    """The encoding of a `SparseArray` with the same buffers."""
    encoding = parse_encoding(text)
    return Encoding(encoding.levels, encoding.pos_width or 64, encoding.crd_width or 64)


def _shape_of_levels(encoding: Encoding) -> tuple[object, ...]:
    """What decides how buffers are read. An array's entries are sorted and distinct, which suits any properties."""
    return tuple((x.dim, x.divisor, x.modulus, x.type.keyword, x.type.soa, x.type.parameters) for x in encoding.levels)


class Adapter:
    """How to pass one parameter. `what` names it in messages."""

    def __init__(self, slot: Slot, what: str) -> None:
        self.slot, self.what, self.dtype = slot, what, dtype_named(slot.dtype)
        self.encoding = None if slot.encoding is None else _array_encoding(slot.encoding)
        self._fitting: dict[object, bool] = {}
        """For kinds of array whose levels and dtype agree, whether their index widths do too."""

    def fields(self, argument: Any) -> tuple[Any, ...]:
        """The words and arrays to pass, after all the checks that generated code relies on."""
        if self.slot.kind == "pointer":
            if not isinstance(argument, str | bytes | os.PathLike):
                raise OperandTypeError(f"{self.what} must be a path, not {type(argument).__name__}")
            return (np.frombuffer(os.fsencode(argument) + b"\0", np.uint8),)
        if self.slot.is_written and not (isinstance(argument, np.ndarray) and argument.flags.writeable):
            raise OperandTypeError(f"{self.what} is a memref that may be written, so it must be a writable ndarray")
        argument = as_operand(argument)
        shape = argument.shape
        if len(shape) != len(self.slot.shape) or any(x not in (None, size) for x, size in zip(self.slot.shape, shape)):
            raise ShapeError(f"{self.what} has the shape {shape}, and must be {self.slot.text}")
        if self.encoding is not None:
            return self._sparse_fields(argument, self.encoding)
        dense = argument if isinstance(argument, np.ndarray) else argument.todense()  # pyright: ignore[reportAttributeAccessIssue]
        dense = dense if dense.dtype == self.dtype else self._cast(dense)
        # The caller's array gets what is written into a copy, so the copy has to be made here.
        return (np.require(dense, requirements=["C", "A"]) if self.slot.is_written else dense,)

    def _cast(self, values: np.ndarray) -> np.ndarray:
        """Floats may be rounded. Integers must keep their value, or their bits in a signless type of their width."""
        given, wanted = values.dtype, self.dtype
        kinds = [_KIND_ORDER.get("f" if x.name == "bfloat16" else x.kind, 4) for x in (given, wanted)]
        if kinds[0] > max(kinds[1], 1):
            raise OperandTypeError(f"{self.what} has the dtype {given}, which does not convert to {self.slot.text}")
        result = values.astype(wanted)
        if kinds[1] <= 1 and given.itemsize != wanted.itemsize and not np.array_equal(result, values):
            raise ArgumentError(f"{self.what} has a value that does not fit {self.slot.text}")
        return result

    def _sparse_fields(self, array: Any, encoding: Encoding) -> tuple[Any, ...]:
        if isinstance(array, np.ndarray):
            return convert(self._cast(array) if array.dtype != self.dtype else array, encoding)._fields
        if array.fill_value != 0:
            raise ArgumentError(f"{self.what} has the fill value {array.fill_value}, and a sparse tensor's is 0")
        fits = self._fitting.get(array._kind)
        if fits is None:
            own = array._encoding
            fields = [field.dtype for field in layout_of(encoding).fields]
            is_exact = [field.dtype for field in layout_of(own).fields] == fields
            is_wide = all(dtype == np.int64 for dtype in fields) and not array._kind.needs_64_bits
            if _shape_of_levels(own) != _shape_of_levels(encoding) or not (is_exact or is_wide):
                array, is_exact = convert(array, encoding), True
            else:
                self._fitting[array._kind] = is_exact
            fits = is_exact
        *indices, values = array._buffers
        if not fits:
            if id(array) not in _widened:
                _widened[id(array)] = tuple(buffer.astype(np.int64) for buffer in indices)
                weakref.finalize(array, _widened.pop, id(array))
            indices = _widened[id(array)]
        return (*array.shape, *indices, values if values.dtype == self.dtype else self._cast(values))


def receive(slot: Slot, fields: Iterator[Any]) -> Any:
    """Takes as many of `fields` as one result has."""
    if slot.encoding is None:
        array = next(fields)
        # An argument that comes back unchanged is still the caller's buffer.
        return array[()] if slot.kind == "scalar" else array if array.flags.writeable else array.copy()
    encoding, rank = _array_encoding(slot.encoding), len(slot.shape)
    parts = tuple(itertools.islice(fields, rank + len(layout_of(encoding).fields) + 1))
    shape, values = parts[:rank], parts[-1]
    if encoding.is_sorted and encoding.is_contiguous:
        return make_array(kind_of(encoding, values.dtype, shape, len(values)), parts)
    return from_buffers(encoding, shape, parts[rank:-1], values)

"""`SparseArray`: the methods and operators, each handed to the module that implements it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array import assembling, contraction, conversion, scipy_bridge
from sparsa.array.creation import asarray
from sparsa.array.elementwise import elementwise
from sparsa.array.execution import as_operand, evaluate
from sparsa.array.kind import kind_of
from sparsa.array.stored_array import StoredArray, make_array
from sparsa.errors import AxisError, OperandTypeError
from sparsa.formats.names import format_name, resolve_format


def _accepted(other: Any) -> Any:
    """`other` as something that operations take, or None if its own operators should have a go."""
    if isinstance(other, StoredArray | np.ndarray | np.generic | int | float | complex | list | tuple):
        return other
    return asarray(other) if scipy_bridge.is_scipy(other) else None


def _operators(function: Callable[[Any, Any], Any]) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    def forward(self: SparseArray, other: Any) -> Any:
        other = _accepted(other)
        return NotImplemented if other is None else function(self, other)

    def reflected(self: SparseArray, other: Any) -> Any:
        other = _accepted(other)
        return NotImplemented if other is None else function(other, self)

    return forward, reflected


def _product(left: Any, right: Any) -> Any:
    return evaluate(contraction.describe_matmul, None, as_operand(left), as_operand(right))


class SparseArray(StoredArray):
    """An n-dimensional array that stores some of its entries, and means zero at the others.

    Make one with `asarray`, `from_coords`, `assemble` or `read`. Its structure never changes.
    """

    __slots__ = ()
    __array_ufunc__ = None

    def __init__(self, *_: object) -> None:
        raise OperandTypeError("make a SparseArray with sparsa.asarray, from_coords, assemble or read")

    @property
    def format(self) -> str:
        """The name of the format, or its MLIR map. Index widths show only if one is under 32 bits."""
        encoding = self._encoding
        return format_name(encoding if min(encoding.pos_width, encoding.crd_width) < 32 else encoding.with_widths(0, 0))

    @property
    def nnz(self) -> int:
        """The number of stored entries, stored zeros included."""
        return conversion.count_entries(self) if self._kind.is_ragged else len(self._fields[-1])

    @property
    def nbytes(self) -> int:
        """The size of all buffers."""
        return sum(buffer.nbytes for buffer in self._buffers)

    @property
    def size(self) -> int:
        """The number of entries, stored or not."""
        return math.prod(self.shape)

    @property
    def fill_value(self) -> Any:
        """The value of the entries that are not stored."""
        return self.dtype.type(0)

    @property
    def T(self) -> SparseArray:
        """The array with its axes reversed, over the same buffers."""
        return self.transpose()

    def transpose(self, *axes: Any) -> SparseArray:
        """The array with its axes in this order, or reversed, over the same buffers."""
        given = axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes or None
        order = contraction.normalized_axes(range(self.ndim)[::-1] if given is None else given, self.ndim)
        if len(order) != self.ndim:
            raise AxisError(f"transpose needs all {self.ndim} axes, and {len(order)} are given")
        shape = tuple(self.shape[axis] for axis in order)
        kind = kind_of(self._encoding.transposed(order), self.dtype, shape, len(self._fields[-1]))
        return make_array(kind, (*shape, *self._buffers))

    def asformat(self, format: str) -> Any:
        """The same entries in another format. If all its levels are dense, that is an ndarray."""
        return self.todense() if resolve_format(format, self.ndim).is_dense else asarray(self, format)

    def astype(self, dtype: DTypeLike) -> SparseArray:
        """The same entries with values of another type."""
        return asarray(self, dtype=dtype)

    def todense(self) -> np.ndarray:
        """A new ndarray with every entry."""
        return np.asarray(conversion.convert(self, None))

    def to_scipy(self) -> Any:
        """A SciPy sparse array with buffers of its own, in this format or the nearest that SciPy has."""
        return scipy_bridge.to_scipy(self)

    def disassemble(self) -> tuple[list[np.ndarray], np.ndarray]:
        """The position and coordinate buffers in MLIR's order, read-only, and the values."""
        return assembling.disassemble(self)

    def sum(
        self,
        axis: int | Sequence[int] | None = None,
        dtype: DTypeLike | None = None,
        out: np.ndarray | None = None,
        keepdims: bool = False,
    ) -> Any:
        """The sum over some axes, or over all."""
        return contraction.sum(self, axis, dtype, out, keepdims)

    __add__, __radd__ = _operators(lambda left, right: elementwise("add", left, right))
    __sub__, __rsub__ = _operators(lambda left, right: elementwise("subtract", left, right))
    __mul__, __rmul__ = _operators(lambda left, right: elementwise("multiply", left, right))
    __matmul__, __rmatmul__ = _operators(_product)

    def __neg__(self) -> SparseArray:
        return elementwise("negative", self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NoReturn:
        raise OperandTypeError("a SparseArray does not become dense silently; call .todense()")

    def __repr__(self) -> str:
        return f"<SparseArray shape={self.shape} dtype={self.dtype} nnz={self.nnz} format={self.format!r}>"

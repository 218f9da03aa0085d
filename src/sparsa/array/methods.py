"""The methods and operators that sparse and traced arrays share, each handed to the module that implements it."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from sparsa.array import numpy_protocols
from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.borrowing import call_in_place, reading_in_place
from sparsa.array.execution import Traced, as_operand, evaluate
from sparsa.array.foreign import is_matrix, reader_for
from sparsa.array.ops import (
    conversion,
    diagonals,
    elementwise,
    entries,
    indexing,
    manipulation,
    products,
    reductions,
    scans,
    shaping,
)
from sparsa.array.ops.stored import StoredEntries
from sparsa.array.ops.updates import Updater
from sparsa.array.sparse_array import SparseArray
from sparsa.errors import OperandTypeError
from sparsa.formats.encoding import Encoding
from sparsa.formats.names import format_name, resolve_format

type Operator = Callable[[Any, ArrayLike], Result]

_OPERANDS = (int, float, complex, np.generic, np.ndarray, SparseArray, Traced, list, tuple)
_ndarray = np.ndarray


def _operators(ufunc: np.ufunc) -> tuple[Operator, Operator]:
    """An operator and its reflection. Arrays go straight to `evaluate`; unknown objects get their own turn."""
    is_product = ufunc is np.matmul
    describe, parameter = (products.describe_matmul, None) if is_product else (elementwise.describe_ufunc, ufunc)
    is_direct = ufunc.nout == 1

    def apply(left: ArrayLike, right: ArrayLike, is_reflected: bool) -> Result:
        if is_product:
            return evaluate(describe, None, as_operand(left), as_operand(right))
        if ufunc is np.power and not is_reflected:
            return elementwise.power(left, right)
        return elementwise.elementwise(ufunc, left, right)

    def general(left: ArrayLike, right: ArrayLike, other: ArrayLike) -> Result:
        if isinstance(other, _OPERANDS):
            return apply(left, right, other is not right)
        if reader_for(other) is None:
            return numpy_protocols.defer_ufunc(ufunc, "__call__", left, right)
        return call_in_place(apply, left, right, other is not right)

    def forward(self: Any, other: ArrayLike) -> Result:
        if (type(other) is _ndarray or type(other) is type(self)) and is_direct:
            return evaluate(describe, parameter, self, other)
        return general(self, other, other)

    def reflected(self: Any, other: ArrayLike) -> Result:
        if ufunc is np.multiply and is_matrix(other) and self.ndim:
            raise OperandTypeError(
                f"* is a matrix product for a {type(other).__name__}, and elementwise for Sparsa's arrays; "
                "write M @ A for the product, or A * M for the elementwise one"
            )
        return general(other, self, other)

    return forward, reflected


def _unary(ufunc: np.ufunc) -> Callable[[Any], Any]:
    return lambda self: evaluate(elementwise.describe_ufunc, ufunc, self)


class ArrayMethods:
    __slots__ = ()
    __array_priority__ = 20.0
    __array_ufunc__ = numpy_protocols.array_ufunc
    __array_function__ = numpy_protocols.array_function

    if TYPE_CHECKING:
        shape: Any
        ndim: Any
        _encoding: Any

        def copy(self) -> Result: ...

    def _check_sparse(self) -> None:
        """Raises for a traced dense array, which has no encoding."""
        _ = self._encoding

    @property
    def format(self) -> str:
        """The name of the format, or its MLIR map. Index widths show only if one is under 32 bits."""
        encoding: Encoding = self._encoding
        return format_name(encoding if min(encoding.pos_width, encoding.crd_width) < 32 else encoding.with_widths(0, 0))

    @property
    def size(self) -> int:
        """The number of entries, stored or not."""
        return math.prod(self.shape)

    @property
    def T(self) -> Result:
        """The array with its axes reversed, over the same buffers."""
        return shaping.transpose(self)

    @property
    def mT(self) -> Result:
        """The array with its last two axes exchanged, over the same buffers."""
        return shaping.swapaxes(self, -1, -2)

    @property
    def stored(self) -> StoredEntries:
        """Reductions, `map`, `softmax` and `topk` over the stored entries alone."""
        self._check_sparse()
        return StoredEntries(self)

    @property
    def values(self) -> Result:
        """The stored values in storage order, read-only. They are a view where the format has no padding."""
        self._check_sparse()
        return entries.values_of(self)

    pattern = property(entries.pattern, doc="A boolean array that is true at the stored entries.")
    at = property(Updater, doc="`A.at[key].set(values)` and `.add(values)` give a changed copy.")
    real = property(elementwise.real, doc="The real parts.")
    imag = property(elementwise.imag, doc="The imaginary parts.")

    def transpose(self, *axes: Any) -> Result:
        """The array with its axes in this order, or reversed, over the same buffers."""
        return shaping.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, *shape: Any, order: str = "C") -> Result:
        """The same values in another shape, of which one size may be -1."""
        return shaping.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def asformat(self, format: str) -> Result:
        """The same entries in another format. If all its levels are dense, that is an ndarray."""
        encoding, own = resolve_format(format, self.ndim), getattr(self, "_encoding", None)
        if encoding.is_dense:
            return self.todense()
        return self if own is not None and conversion.has_format(self, encoding) else conversion.convert(self, encoding)

    def todense(self) -> Result:
        """A new ndarray with every entry."""
        dense = conversion.convert(self, None) if hasattr(self, "_encoding") else self
        return dense if isinstance(dense, Traced) else np.asarray(dense)

    astype, conj, conjugate = elementwise.astype, elementwise.conj, elementwise.conj
    __round__ = elementwise.round
    clip, round, dot = elementwise.clip, elementwise.round, reading_in_place(products.dot)
    sum, prod, mean, var, std = reductions.sum, reductions.prod, reductions.mean, reductions.var, reductions.std
    min, max, argmin, argmax = reductions.min, reductions.max, reductions.argmin, reductions.argmax
    any, all, count_nonzero = reductions.any, reductions.all, reductions.count_nonzero
    with_values, prune, nonzero = entries.with_values, entries.prune, entries.nonzero
    swapaxes, squeeze, ravel, flatten = shaping.swapaxes, shaping.squeeze, shaping.ravel, shaping.ravel
    cumsum, cumprod, repeat = scans.cumsum, scans.cumprod, manipulation.repeat
    take, diagonal, trace, __getitem__ = indexing.take, diagonals.diagonal, diagonals.trace, indexing.getitem

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __matmul__, __rmatmul__ = _operators(np.matmul)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__ = _operators(np.remainder)
    __divmod__, __rdivmod__ = _operators(np.divmod)
    __pow__, __rpow__ = _operators(np.power)
    __and__, __rand__ = _operators(np.bitwise_and)
    __or__, __ror__ = _operators(np.bitwise_or)
    __xor__, __rxor__ = _operators(np.bitwise_xor)
    __lshift__, __rlshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__ = _operators(np.right_shift)
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = (  # pyright: ignore[reportAssignmentType]
        _operators(ufunc)[0] for ufunc in (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
    )
    __neg__, __pos__, __abs__, __invert__ = map(_unary, (np.negative, np.positive, np.absolute, np.invert))

    def __setitem__(self, key: Any, value: ArrayLike) -> NoReturn:
        raise OperandTypeError("this array cannot be changed in place; use A = A.at[key].set(value)")

    def __copy__(self) -> Result:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Result:
        return self.copy()

    def __contains__(self, value: ArrayLike) -> bool:
        return bool((self == value).any())

    def __len__(self) -> int:
        if not self.ndim:
            raise OperandTypeError("an array of 0 dimensions has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Result]:
        return (self[index] for index in range(len(self)))

"""`SparseArray`'s data.

Operations make arrays, and an array's methods are operations. So that imports still point one way, the class lies below
the operations, and `sparse_methods` and `interop` give it their methods with `add_methods`, as JAX does for its arrays.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from sparsa.errors import ArgumentError, OperandTypeError
from sparsa.formats.encoding import Encoding
from sparsa.graph.kind import Kind, Signature, signature_of

if TYPE_CHECKING:
    from sparsa.array.sparse_methods import SparseMethods
    from sparsa.interop.methods import InteropMethods

    class _Methods(SparseMethods, InteropMethods): ...

else:
    _Methods = object


class SparseArray(_Methods):
    """An n-dimensional array that stores some of its entries, and means its fill value at the others.

    Make one with `asarray`, `from_coords`, `assemble` or `read`. It owns its buffers, and never changes.
    """

    __slots__ = ("__weakref__", "_fields", "_fill", "_kind", "_signature", "_transposed")

    _kind: Kind
    _fields: tuple[Any, ...]
    """A kernel's arguments: the sizes, the index buffers in MLIR's order, and the values."""
    _signature: Signature
    _fill: np.ndarray
    """Of rank 0, and set only if the signature says that it is not zero."""
    _transposed: SparseArray
    """Set on first use."""

    def __init__(self, *_: object) -> None:
        raise OperandTypeError("make a SparseArray with sparsa.asarray, from_coords, assemble or read")

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each dimension."""
        return self._signature.shape

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._kind.ndim

    @property
    def dtype(self) -> np.dtype:
        """The type of the values."""
        return self._kind.dtype

    @property
    def fill_value(self) -> Any:
        """The value of the entries that are not stored."""
        return self._fill[()] if self._signature.is_filled else self.dtype.type(0)

    @property
    def _encoding(self) -> Encoding:
        assert self._kind.encoding is not None
        return self._kind.encoding

    @property
    def _buffers(self) -> tuple[np.ndarray, ...]:
        return self._fields[self._kind.ndim :]


class _Blank:
    """Has just what Python itself puts into a class."""

    __slots__ = ()
    annotated: int


def add_methods(mixin: type) -> None:
    """Gives `SparseArray` the methods and properties of a class, as if it derived from it."""
    about_the_class = vars(_Blank).keys()
    for base in reversed(mixin.__mro__[:-1]):
        for name in vars(base).keys() - about_the_class:
            setattr(SparseArray, name, vars(base)[name])


def _unpickle(*state: object) -> SparseArray:
    """Pickles without a version name this function, in this module."""
    return SparseArray._from_pickle(1, *state)


def make_array(kind: Kind, fields: tuple[Any, ...], fill: object = 0) -> SparseArray:
    """A `SparseArray` over buffers that are known to be valid."""
    array = object.__new__(SparseArray)
    array._kind = kind
    array._fields = fields
    array._signature = signature = signature_of(kind, fields[: kind.ndim], bool(fill))
    if signature.is_filled:
        array._fill = np.array(fill, kind.dtype)
    return array


def checked_fill(value: object, dtype: np.dtype) -> np.ndarray:
    given: Any = np.asarray(value)
    if given.ndim == 0 and np.can_cast(given.dtype, np.complex128):
        with np.errstate(all="ignore"):
            fill = (given if dtype.kind == "c" else given.real).astype(dtype)
        if fill == given or (dtype.kind not in "biu" and (dtype.kind == "c" or not given.imag)):
            return fill
    raise ArgumentError(f"the fill value {value!r} is not a scalar of the dtype {dtype}")


def with_fill(array: SparseArray, value: object) -> SparseArray:
    """The same stored entries, with another value for the absent ones."""
    return make_array(array._kind, array._fields, checked_fill(value, array.dtype))

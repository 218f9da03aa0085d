"""The data of a sparse array, without its operations."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from sparsa.errors import ArgumentError
from sparsa.formats.encoding import Encoding
from sparsa.graph.kind import Kind, Signature, signature_of


class StoredArray:
    """`_fields` are a kernel's arguments: the sizes, the index buffers in MLIR's order, and the values."""

    __slots__ = ("__weakref__", "_fields", "_fill", "_kind", "_signature", "_transposed")

    public: ClassVar[Any]
    """`SparseArray`, which the operations that it is made of cannot import."""

    _kind: Kind
    _fields: tuple[Any, ...]
    _signature: Signature
    _fill: np.ndarray
    """Of rank 0, and set only if the signature says that it is not zero."""
    _transposed: Any
    """Set on first use."""

    def __init_subclass__(cls) -> None:
        if not hasattr(StoredArray, "public"):
            StoredArray.public = cls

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


def make_array(kind: Kind, fields: tuple[Any, ...], fill: Any = 0) -> Any:
    """A `SparseArray` over buffers that are known to be valid."""
    array = object.__new__(StoredArray.public)
    array._kind = kind
    array._fields = fields
    array._signature = signature = signature_of(kind, fields[: kind.ndim], bool(fill))
    if signature.is_filled:
        array._fill = np.array(fill, kind.dtype)
    return array


def checked_fill(value: Any, dtype: np.dtype) -> np.ndarray:
    given: Any = np.asarray(value)
    if given.ndim == 0 and np.can_cast(given.dtype, np.complex128):
        with np.errstate(all="ignore"):
            fill = (given if dtype.kind == "c" else given.real).astype(dtype)
        if fill == given or (dtype.kind not in "biu" and (dtype.kind == "c" or not given.imag)):
            return fill
    raise ArgumentError(f"the fill value {value!r} is not a scalar of the dtype {dtype}")


def with_fill(array: StoredArray, value: Any) -> Any:
    """The same stored entries, with another value for the absent ones."""
    return make_array(array._kind, array._fields, checked_fill(value, array.dtype))

"""The data of a sparse array, without its operations."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from sparsa.array.kind import Kind
from sparsa.formats.encoding import Encoding


class StoredArray:
    """`_fields` are a kernel's arguments: the sizes, the index buffers in MLIR's order, and the values."""

    __slots__ = ("__weakref__", "_fields", "_kind")

    public: ClassVar[Any]
    """`SparseArray`, which the operations that it is made of cannot import."""

    _kind: Kind
    _fields: tuple[Any, ...]

    def __init_subclass__(cls) -> None:
        if not hasattr(StoredArray, "public"):
            StoredArray.public = cls

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each dimension."""
        return self._fields[: self._kind.ndim]

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._kind.ndim

    @property
    def dtype(self) -> np.dtype:
        """The type of the values."""
        return self._kind.dtype

    @property
    def _encoding(self) -> Encoding:
        assert self._kind.encoding is not None
        return self._kind.encoding

    @property
    def _buffers(self) -> tuple[np.ndarray, ...]:
        return self._fields[self._kind.ndim :]


def make_array(kind: Kind, fields: tuple[Any, ...]) -> Any:
    """A `SparseArray` over buffers that are known to be valid."""
    array = object.__new__(StoredArray.public)
    array._kind = kind
    array._fields = fields
    return array

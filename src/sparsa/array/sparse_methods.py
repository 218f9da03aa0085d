"""The methods of `SparseArray` that a traced array lacks, since they need the entries themselves."""

# `self` is a `SparseArray`, which gets these methods from `add_methods`.
# pyright: reportGeneralTypeIssues=false

from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array import pickling
from sparsa.array.annotations import ArrayLike
from sparsa.array.construction import assembling
from sparsa.array.construction.creation import asarray
from sparsa.array.hints import Translations
from sparsa.array.methods import ArrayMethods
from sparsa.array.ops import shaping
from sparsa.array.sparse_array import SparseArray
from sparsa.errors import ArgumentError, OperandTypeError, ShapeError


class SparseMethods(ArrayMethods, Translations):
    __slots__ = ()

    @property
    def nnz(self: SparseArray) -> int:
        """The number of stored entries, stored zeros included."""
        return int(self.stored.count()) if self._kind.has_padding else len(self._fields[-1])

    @property
    def nbytes(self: SparseArray) -> int:
        """The size of all buffers."""
        return sum(buffer.nbytes for buffer in self._buffers)

    @property
    def T(self: SparseArray) -> SparseArray:
        """The array with its axes reversed, over the same buffers."""
        try:
            return self._transposed
        except AttributeError:
            self._transposed = shaping.transpose(self)
            return self._transposed

    def copy(self: SparseArray) -> SparseArray:
        """The same array with buffers of its own."""
        return asarray(self, copy=True)

    def item(self: SparseArray) -> Any:
        """The one value of an array of size 1, as a Python number."""
        if self.size != 1:
            raise ShapeError(f"an array of shape {self.shape} is not one value; for a truth value use .any() or .all()")
        return self.todense().item()

    def matvec(self: SparseArray, dense: ArrayLike) -> np.ndarray:
        """`self @ dense` as an ndarray, for `scipy.sparse.linalg`."""
        product = self @ dense
        return product if isinstance(product, np.ndarray) else product.todense()

    def rmatvec(self: SparseArray, dense: ArrayLike) -> np.ndarray:
        """The conjugate transpose times `dense` as an ndarray, for `scipy.sparse.linalg`."""
        return self.T.matvec(np.conj(dense)).conj() if self.dtype.kind == "c" else self.T.matvec(dense)

    matmat, rmatmat = matvec, rmatvec

    def __bool__(self: SparseArray) -> bool:
        return bool(self.item())

    def __int__(self: SparseArray) -> int:
        return int(self.item())

    def __float__(self: SparseArray) -> float:
        return float(self.item())

    def __complex__(self: SparseArray) -> complex:
        return complex(self.item())

    def __sizeof__(self: SparseArray) -> int:
        """Counts the buffers, so that Dask's workers know when to spill to disk."""
        return object.__sizeof__(self) + self.nbytes

    disassemble = assembling.disassemble
    __reduce__ = pickling.reduce  # pyright: ignore[reportAssignmentType]
    _from_pickle = staticmethod(pickling.unpickle)

    @property
    def device(self: SparseArray) -> str:
        """Where the buffers are, in the words of the array API standard."""
        return "cpu"

    def to_device(self: SparseArray, device: str, /, *, stream: None = None) -> SparseArray:
        """The array itself, since the CPU is the only device."""
        if device != self.device:
            raise ArgumentError(f"the device must be 'cpu', not {device!r}")
        return self

    def __array__(self: SparseArray, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        self.to_numpy()

    def to_numpy(self: SparseArray) -> NoReturn:
        """Raises; use `todense`. Without this, matplotlib takes `values` for the whole array, as in a pandas Series."""
        raise OperandTypeError(
            "a SparseArray does not become dense silently; call .todense(), or .to_scipy() for SciPy"
        )

    def __repr__(self: SparseArray) -> str:
        fill = f" fill_value={self.fill_value}" if self._signature.is_filled else ""
        return f"<SparseArray shape={self.shape} dtype={self.dtype} nnz={self.nnz} format={self.format!r}{fill}>"

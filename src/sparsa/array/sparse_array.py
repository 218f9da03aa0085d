"""`SparseArray`: the shared methods, and those that need the entries themselves."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array import pickling, scipy_bridge
from sparsa.array.construction import assembling
from sparsa.array.construction.creation import asarray
from sparsa.array.hints import Translations
from sparsa.array.methods import ArrayMethods
from sparsa.array.ops import conversion, shaping
from sparsa.array.stored_array import StoredArray
from sparsa.errors import ArgumentError, OperandTypeError, ShapeError


def _from_interop(name: str, summary: str) -> Callable[..., Any]:
    def method(self: SparseArray, *args: Any, **kwargs: Any) -> Any:
        return getattr(importlib.import_module("sparsa.interop.methods"), name)(self, *args, **kwargs)

    method.__doc__ = summary
    return method


def _unpickle(*state: Any) -> SparseArray:
    """Pickles without a version name this function, in this module."""
    return pickling.unpickle(1, *state)


class SparseArray(StoredArray, ArrayMethods, Translations):  # pyright: ignore[reportIncompatibleVariableOverride]
    """An n-dimensional array that stores some of its entries, and means its fill value at the others.

    Make one with `asarray`, `from_coords`, `assemble` or `read`. It owns its buffers, and never changes.
    """

    __slots__ = ()

    def __init__(self, *_: object) -> None:
        raise OperandTypeError("make a SparseArray with sparsa.asarray, from_coords, assemble or read")

    @property
    def nnz(self) -> int:
        """The number of stored entries, stored zeros included."""
        return int(conversion.count_entries(self)) if self._kind.has_padding else len(self._fields[-1])

    @property
    def nbytes(self) -> int:
        """The size of all buffers."""
        return sum(buffer.nbytes for buffer in self._buffers)

    @property
    def T(self) -> SparseArray:
        """The array with its axes reversed, over the same buffers."""
        try:
            return self._transposed
        except AttributeError:
            self._transposed = shaping.transpose(self)
            return self._transposed

    def copy(self) -> SparseArray:
        """The same array with buffers of its own."""
        return asarray(self, copy=True)

    def item(self) -> Any:
        """The one value of an array of size 1, as a Python number."""
        if self.size != 1:
            raise ShapeError(f"an array of shape {self.shape} is not one value; for a truth value use .any() or .all()")
        return self.todense().item()

    def to_scipy(self) -> Any:
        """A SciPy sparse array with buffers of its own, in this format or the nearest that SciPy has."""
        return scipy_bridge.to_scipy(self)

    def disassemble(self) -> tuple[list[np.ndarray], np.ndarray]:
        """The position and coordinate buffers in MLIR's order, and the values. All are read-only."""
        return assembling.disassemble(self)

    def matvec(self, dense: Any) -> np.ndarray:
        """`self @ dense` as an ndarray, for `scipy.sparse.linalg`."""
        product = self @ dense
        return product if isinstance(product, np.ndarray) else product.todense()

    def rmatvec(self, dense: Any) -> np.ndarray:
        """The conjugate transpose times `dense` as an ndarray, for `scipy.sparse.linalg`."""
        return self.T.matvec(np.conj(dense)).conj() if self.dtype.kind == "c" else self.T.matvec(dense)

    matmat, rmatmat = matvec, rmatvec
    spy = _from_interop("spy", "Plots where the array has entries.")
    to_torch = _from_interop("to_torch", "A sparse PyTorch tensor.")
    to_pydata = _from_interop("to_pydata", "An array of pydata/sparse.")
    _repr_html_ = _from_interop("_repr_html_", "The notebook view.")
    __array_namespace__ = _from_interop("array_namespace", "The functions of the array API standard.")
    __dask_tokenize__ = _from_interop("dask_tokenize", "What Dask hashes.")

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __copy__(self) -> SparseArray:
        return self.copy()

    def __deepcopy__(self, memo: object) -> SparseArray:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.reduce(self)

    @property
    def device(self) -> str:
        """Where the buffers are, in the words of the array API standard."""
        return "cpu"

    def to_device(self, device: str, /, *, stream: None = None) -> SparseArray:
        """The array itself, since the CPU is the only device."""
        if device != self.device:
            raise ArgumentError(f"the device must be 'cpu', not {device!r}")
        return self

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if scipy_bridge.is_in_an_operator(sys._getframe(1)):
            return np.empty((), object)
        self.to_numpy()

    def to_numpy(self) -> NoReturn:
        """Raises; use `todense`. Without this, matplotlib takes `values` for the whole array, as in a pandas Series."""
        raise OperandTypeError(
            "a SparseArray does not become dense silently; call .todense(), or .to_scipy() for SciPy"
        )

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __repr__(self) -> str:
        fill = f" fill_value={self.fill_value}" if self._signature.is_filled else ""
        return f"<SparseArray shape={self.shape} dtype={self.dtype} nnz={self.nnz} format={self.format!r}{fill}>"

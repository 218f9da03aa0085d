"""Keeps an array's buffers its own: copies memory that the caller could change, and hands out read-only views."""

import operator
import sys
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.ops.conversion import copied
from sparsa.array.sparse_array import SparseArray, make_array
from sparsa.errors import ArgumentError
from sparsa.formats.layout import layout_of


class _Sealed(np.ndarray):
    """Among the bases of a view, marks memory that belongs to an array and so never changes."""


class _Shared(np.ndarray):
    """Among the bases of a view, marks memory that the caller shared with `copy=False`."""


def bases(buffer: object) -> Iterator[object]:
    """The buffer, and then each object that keeps its memory alive. The last one owns it."""
    while buffer is not None:
        yield buffer
        buffer = buffer.base if isinstance(buffer, np.ndarray) else buffer.obj if type(buffer) is memoryview else None


def _marked(buffer: np.ndarray, mark: type[np.ndarray]) -> np.ndarray:
    """A read-only view with `mark` among its bases. NumPy keeps a memoryview there, and never unlocks its views."""
    memory = memoryview(buffer.reshape(-1).view(np.uint8, mark)).toreadonly()  # pyright: ignore[reportArgumentType]
    return np.frombuffer(memory, buffer.dtype).reshape(buffer.shape)


def _mark_of(buffer: np.ndarray) -> type | None:
    for base in bases(buffer):
        if type(base) is _Sealed or type(base) is _Shared:
            return type(base)
    return None


def memory_of(source: ArrayLike) -> list[np.ndarray]:
    """What an array made from an array-like may share with it. NumPy copies lists and numbers anyway."""
    return [] if isinstance(source, list | tuple | range | np.generic | int | float | complex) else [np.asarray(source)]


def read_only(buffer: np.ndarray) -> np.ndarray:
    """A view of an array's buffer to give to the user. Another array can take it without a copy."""
    return _marked(buffer, _Sealed) if _mark_of(buffer) is None else buffer.view()


def _overlaps(buffer: np.ndarray, memory: Sequence[np.ndarray]) -> bool:
    return any(map(np.may_share_memory, repeat(buffer), memory))


def detached(result: Result, memory: Sequence[np.ndarray]) -> Result:
    """The result with a copy of each buffer that lies in `memory`. It may be a tuple or list of arrays."""
    if isinstance(result, np.ndarray):
        return copied(result, result.dtype) if _overlaps(result, memory) else result
    if isinstance(result, SparseArray):
        buffers = [detached(buffer, memory) for buffer in result._buffers]
        if all(map(operator.is_, buffers, result._buffers)):
            return result
        return make_array(result._kind, (*result.shape, *buffers), result.fill_value)
    return type(result)(detached(part, memory) for part in result) if type(result) in (tuple, list) else result


def _shared(array: np.ndarray | SparseArray, memory: Sequence[np.ndarray]) -> np.ndarray | SparseArray:
    """The array with its buffers marked, if they all lie in `memory`."""
    torch = sys.modules.get("torch")
    if torch is not None and any(isinstance(base, torch.Tensor) for buffer in memory for base in bases(buffer)):
        raise ArgumentError(
            "copy=False, but a PyTorch tensor takes a copy: PyTorch frees its memory when it goes to another process"
        )

    def shared(name: str, buffer: np.ndarray) -> np.ndarray:
        # The positions of level 0 only count its entries, and other libraries have no buffer for that.
        if buffer.size and name != "positions of level 0" and not _overlaps(buffer, memory):
            raise ArgumentError(
                f"copy=False, but the {name} take a copy: the entries must be sorted and distinct, "
                "in contiguous arrays of the types that the format stores"
            )
        return _marked(buffer, _Shared) if _mark_of(buffer) is None else buffer.view()

    if isinstance(array, np.ndarray):
        return shared("values", array)
    names = [f"{field.kind} of level {field.level}" for field in layout_of(array._encoding).fields]
    return make_array(array._kind, (*array.shape, *map(shared, (*names, "values"), array._buffers)), array.fill_value)


class Loan(NamedTuple):
    """A sparse array or an ndarray that may lie in the caller's `memory`. It can be read now, but not kept."""

    array: ArrayLike
    memory: Sequence[np.ndarray]

    def kept(self, copy: bool | None = None) -> Result:
        """The array to keep. It copies what could still change; with True all of `memory`, and with False nothing."""
        if copy is not None and not copy:
            return _shared(self.array, self.memory)
        memory = self.memory if copy else [buffer for buffer in self.memory if _mark_of(buffer) is not _Sealed]
        return detached(self.array, memory) if memory else self.array

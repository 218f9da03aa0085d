"""Answers the requests of `sparse_tensor.new` and `out` with the readers and writers of `sparsa.io`."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sparsa.errors import ArgumentError, ExecutionError, OperandTypeError, ShapeError
from sparsa.io.entries import Entries, read_entries, write_entries
from sparsa.runtime.dtypes import dtype_named
from sparsa.runtime.file_requests import DTYPES, Action, Request

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, ctypes.c_int64)


class _FileState:
    """What one call has open, or has failed with. Its requests may come from another thread."""

    entries: Entries | None = None
    failure: BaseException | None = None


def _array_at(address: int, dtype: np.dtype, count: int) -> np.ndarray:
    memory = (ctypes.c_uint8 * (int(count) * dtype.itemsize)).from_address(int(address))
    return np.ctypeslib.as_array(memory).view(dtype)


def _opened(path: str, dtype: np.dtype, expected: np.ndarray) -> Entries:
    entries = read_entries(path, dtype)
    if len(entries.shape) != len(expected) or any(x not in (-1, size) for x, size in zip(expected, entries.shape)):
        wanted = "x".join("?" if size < 0 else str(size) for size in expected)
        raise ShapeError(f"{path}: the file's shape is {'x'.join(map(str, entries.shape))}, and the program's {wanted}")
    if entries.values.dtype.kind == "c" and dtype.kind != "c":
        raise OperandTypeError(f"{path}: the file has complex values, and the program's are {dtype}")
    return entries


def _answer(call: _FileState, name: bytes | None, address: int) -> None:
    if not name:
        raise ArgumentError("the name of a tensor's file is empty")
    word, path = np.dtype(np.int64), os.fsdecode(name)
    rank = _array_at(address, word, Request.SIZES)[Request.RANK]
    words = _array_at(address, word, Request.SIZES + 2 * rank + 1)
    dtype, sizes = dtype_named(DTYPES[words[Request.DTYPE]]), words[Request.SIZES : Request.SIZES + rank]
    if words[Request.ACTION] == Action.OPEN:
        entries = call.entries = _opened(path, dtype, sizes)
        sizes[:], words[Request.COUNT] = entries.shape, len(entries.values)
        return
    places = zip(words[Request.SIZES + rank :], (*[word] * rank, dtype))
    *rows, values = buffers = [_array_at(place, type, words[Request.COUNT]) for place, type in places]
    if words[Request.ACTION] == Action.WRITE:
        return write_entries(path, Entries(tuple(sizes.tolist()), tuple(rows), values), suffix=".tns")
    entries, call.entries = call.entries, None
    assert entries is not None
    for buffer, source in zip(buffers, (*entries.coordinates, entries.values)):
        np.copyto(buffer, source, casting="unsafe")


@contextmanager
def hosting_files() -> Iterator[int]:
    """Gives the address of the callback, and raises what a request has failed with."""
    call = _FileState()

    @_CALLBACK
    def callback(name: bytes | None, request: int) -> int:
        try:
            _answer(call, name, request)
        except BaseException as error:  # It cannot pass through generated code, so it is raised after the call.
            call.failure = error
            return 0
        return 1

    try:
        yield ctypes.cast(callback, ctypes.c_void_p).value or 0
    except ExecutionError as error:
        raise call.failure or error from None
    finally:
        call.entries = call.failure = None

"""Moves an array's batches between MLIR's buffers, with a row for each, and Sparsa's joined ones."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from sparsa.array.construction.validation import run_checked
from sparsa.compiler.loading import load_routine
from sparsa.errors import StructureError
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.runtime.calls import NativeFunction
from sparsa.runtime.linker import EntryResult

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp


def batch_shape(encoding: Encoding, shape: Sequence[int]) -> tuple[int, ...]:
    """The extents of the batch levels."""
    return tuple(level.size(shape) for level in encoding.levels if level.type.splits_buffers)


@lru_cache(maxsize=256)
def _routine(encoding: Encoding, joins: bool, *dtypes: np.dtype) -> NativeFunction:
    def define(module: ModuleOp) -> None:
        from sparsa.array.construction.routines import define_join, define_split

        (define_join if joins else define_split)(encoding, dtypes, module)

    key = f"{'join' if joins else 'split'} batches {encoding!r} {dtypes}"
    return load_routine(key, define, tuple(EntryResult(dtype.name, 1) for dtype in dtypes), encoding.is_built_in)


def batch_rows(count: int, buffers: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each buffer as a matrix with a row for each of `count` batches."""
    if any(buffer.size % max(count, 1) for buffer in buffers):
        raise StructureError(f"every buffer needs one row for each of the {count} batches")
    return [buffer.reshape(count, buffer.size // max(count, 1)) for buffer in buffers]


def join_batches(encoding: Encoding, shape: Sequence[int], buffers: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The used part of each batch's row, end to end. `buffers` ends with the values."""
    rows = [matrix.reshape(-1) for matrix in batch_rows(math.prod(batch_shape(encoding, shape)), buffers)]
    # Joined positions count the entries of all batches.
    for field in layout_of(encoding).positions.values():
        rows[field] = rows[field].astype(np.int64, copy=False)
    joined = run_checked(_routine(encoding.with_widths(64, 0), True, *(row.dtype for row in rows)), *shape, *rows)
    return list(joined) if len(rows) > 1 else [joined]


def split_batches(encoding: Encoding, shape: Sequence[int], buffers: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The buffers with a row for each batch, padded with zeros to the longest."""
    batches = batch_shape(encoding, shape)
    split = _routine(encoding, False, *(buffer.dtype for buffer in buffers))(*shape, *buffers)
    rows = split if len(buffers) > 1 else [split]
    return [row.reshape(*batches, row.size // max(math.prod(batches), 1)) for row in rows]

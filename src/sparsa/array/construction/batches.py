"""Moves between MLIR's buffers for batch levels, one row a batch, and Sparsa's joined ones."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sparsa.errors import StructureError
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.formats.levels.dense import Dense
from sparsa.formats.validation import check_structure


def batch_shape(encoding: Encoding, shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(level.size(shape) for level in encoding.levels if level.type.splits_buffers)


def _one_batch(encoding: Encoding, shape: Sequence[int]) -> tuple[Encoding, list[int]]:
    single = list(shape)
    for level in encoding.levels:
        if level.type.splits_buffers:
            single[level.dim] = level.divisor or 1
    return encoding.with_types([Dense() if x.type.splits_buffers else x.type for x in encoding.levels]), single


def join_batches(encoding: Encoding, shape: Sequence[int], buffers: Sequence[np.ndarray]) -> list[np.ndarray]:
    """`buffers` ends with the values. What follows the part of a row that is in use is dropped."""
    count, fields = math.prod(batch_shape(encoding, shape)), layout_of(encoding).fields
    if any(buffer.size % max(count, 1) for buffer in buffers):
        raise StructureError(f"every buffer needs one row for each of the {count} batches")
    rows = [buffer.reshape(count, buffer.size // max(count, 1)) for buffer in buffers]
    is_tight = [x.kind == "positions" and encoding.levels[x.level].type.contiguous for x in fields] + [False]
    pieces = [[np.zeros(int(tight), buffer.dtype)] for buffer, tight in zip(buffers, is_tight)]
    offsets = [0] * len(fields)
    for batch in range(count):
        structure = check_structure(*_one_batch(encoding, shape), [row[batch] for row in rows[:-1]])
        for number, (field, buffer) in enumerate(zip(fields, structure.buffers)):
            if field.kind == "positions":
                buffer = buffer[int(is_tight[number]) :].astype(np.int64) + offsets[number]
                offsets[number] = int(buffer.max(initial=offsets[number]))
            pieces[number].append(buffer)
        if rows[-1].shape[1] < structure.value_count:
            raise StructureError(
                f"batch {batch} needs {structure.value_count} values, and {rows[-1].shape[1]} are given"
            )
        pieces[-1].append(rows[-1][batch, : structure.value_count])
    return [np.concatenate(piece, dtype=piece[-1].dtype) for piece in pieces]


def split_batches(encoding: Encoding, shape: Sequence[int], buffers: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Rows are padded with zeros to the longest."""
    batches, layout = batch_shape(encoding, shape), layout_of(encoding)
    edges, result = np.arange(math.prod(batches) + 1), list(buffers)

    def rows(buffer: np.ndarray, starts: np.ndarray, lengths: np.ndarray, base: np.ndarray | None = None) -> np.ndarray:
        is_used = np.arange(lengths.max(initial=0)) < lengths[:, None]
        batch, column = np.nonzero(is_used)
        padded = np.zeros(is_used.shape, buffer.dtype)
        padded[is_used] = (
            buffer[starts[batch] + column] if base is None else buffer[starts[batch] + column] - base[batch]
        )
        return padded.reshape(*batches, is_used.shape[1])

    for number, level in list(enumerate(encoding.levels))[len(batches) :]:
        parents, positions = edges, buffers[layout.positions[number]] if level.type.has_positions else None
        tight = positions if positions is None or level.type.contiguous else np.append(0, positions[1::2])
        edges = (
            level.type.first_child(None, level.size(shape), parents)
            if tight is None
            else tight[parents].astype(np.int64)
        )
        if positions is not None:
            starts = level.type.position_count(parents[:-1]) - level.type.position_count(0)
            result[layout.positions[number]] = rows(
                positions, starts, level.type.position_count(np.diff(parents)), edges
            )
        if not level.type.full:
            field = layout.coordinates[number][0]
            stride = layout.fields[field].stride
            result[field] = rows(buffers[field], edges[:-1] * stride, np.diff(edges) * stride)
    result[-1] = rows(buffers[-1], edges[:-1], np.diff(edges))
    return result

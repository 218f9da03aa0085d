"""The format matrix, and checks that read buffers with NumPy instead of generated code."""

from typing import NamedTuple

import numpy as np

import sparsa as sa
from sparsa.array.construction.validation import check_structure
from sparsa.formats.layout import layout_of
from sparsa.formats.names import resolve_format

VECTOR_FORMATS = [
    "csf",
    "(i) -> (i : loose_compressed)",
    "(i) -> (i floordiv 4 : compressed, i mod 4 : dense)",
]
MATRIX_FORMATS = [
    "csr",
    "csc",
    "coo",
    "dcsr",
    "dcsc",
    sa.bsr(2, 2),
    sa.bsr(3, 4),
    "(i, j) -> (i : compressed, j : dense)",
    "(i, j) -> (i : dense, j : loose_compressed)",
    "(i, j) -> (i : batch, j : compressed)",
    "(i, j) -> (j : compressed(nonunique), i : singleton)",
    "(i, j) -> (i : compressed(nonunique, nonordered), j : singleton(nonordered))",
    "(i, j) -> (j floordiv 2 : compressed, i floordiv 3 : compressed, j mod 2 : dense, i mod 3 : dense)",
    "(i, j) -> (i : dense, j : compressed), posWidth = 64, crdWidth = 16",
    "(i, j) -> (i : dense, j : ell[4])",
    "(i, j) -> (j : dense, i : columns[8])",
    "(i, j) -> (i : dense, j : diagonals[8])",
    "(i, j) -> (i : dense, j floordiv 3 : dense, j mod 3 : structured[3, 3])",
]
CUBE_FORMATS = [
    "csf",
    "coo",
    "(i, j, k) -> (k : dense, i : compressed, j : compressed)",
    "(i, j, k) -> (i : compressed, j : dense, k : compressed)",
    "(i, j, k) -> (j : compressed, k : compressed, i : dense)",
    "(i, j, k) -> (i : batch, j : dense, k : compressed)",
    "(i, j, k) -> (i : dense, j : loose_compressed(nonunique), k : singleton)",
]
FORMATS = {1: VECTOR_FORMATS, 2: MATRIX_FORMATS, 3: CUBE_FORMATS}


def random_dense(rng, shape, density=0.3, dtype=np.float64):
    """Small integers, so that every sum is exact in any order."""
    values = rng.integers(1, 5, shape) * (rng.random(shape) < density)
    return (values * (1 - 2j) if np.dtype(dtype).kind == "c" else values).astype(dtype)


class EntryTable(NamedTuple):
    coordinates: tuple[np.ndarray, ...]
    values: np.ndarray
    blocks: np.ndarray
    """Each entry's position on the last level that is not dense."""


def entry_table(array):
    """The stored entries in storage order. Asserts that they are in range, sorted and distinct."""
    encoding, layout = array._encoding, layout_of(array._encoding)
    *fields, values = array._buffers
    fields = [field.astype(np.int64) for field in fields]
    positions, blocks, path = np.zeros(1, np.int64), np.zeros(1, np.int64), []
    for number, level in enumerate(encoding.levels):
        size, lanes = level.size(array.shape), level.type.lockstep
        bounds = fields[layout.positions[number]] if level.type.has_positions else None
        starts, ends = level.type.segment(bounds, size, positions, positions + 1)
        counts = np.maximum(-((starts - ends) // lanes), 0)
        parents = np.repeat(np.arange(len(counts)), counts)
        coordinates = np.arange(len(parents)) - (np.cumsum(counts) - counts)[parents]
        positions = starts[parents] + lanes * coordinates
        if not level.type.full:
            field, offset = layout.coordinates[number]
            if lanes > 1:
                is_entry = level.type.mask(fields[field], positions // lanes) >> positions % lanes & 1 == 1
                parents, positions = parents[is_entry], positions[is_entry]
            coordinates = level.type.coordinate(fields[field][offset :: layout.fields[field].stride], positions)
        assert ((coordinates >= 0) & (coordinates < size)).all(), f"a coordinate of level {number} is out of range"
        path = [*(earlier[parents] for earlier in path), coordinates]
        blocks = blocks[parents] if level.type.full else positions

    is_ascending = np.zeros(max(len(positions) - 1, 0), bool)
    for steps in map(np.diff, reversed(path)):
        is_ascending = np.where(steps == 0, is_ascending, steps > 0)
    assert is_ascending.all(), f"entry {np.argmin(is_ascending) + 1} is out of order"
    assert encoding.is_padded or len(positions) == len(values)
    coordinates, is_inside = encoding.dim_coordinates(path), np.ones(len(positions), bool)
    for own, extent in zip(coordinates, array.shape):
        is_inside &= own < extent
    assert not values[positions[~is_inside]].any(), "padding must be zero"
    return EntryTable(tuple(own[is_inside] for own in coordinates), values[positions[is_inside]], blocks[is_inside])


def stored_entries(array):
    """The value of each stored entry by its coordinates, with the checks of `entry_table`."""
    table = entry_table(array)
    cells = zip(*(own.tolist() for own in table.coordinates)) if array.ndim else [()]
    return dict(zip(cells, table.values))


def to_numpy(array):
    if not isinstance(array, sa.SparseArray):
        return np.asarray(array)
    dense = np.full(array.shape, array.fill_value, array.dtype)
    for coordinates, value in stored_entries(array).items():
        dense[coordinates] = value
    return dense


def pattern_of(array):
    """Where an array has stored entries."""
    pattern = np.ones(array.shape, bool)
    if isinstance(array, sa.SparseArray):
        pattern[...] = False
        for coordinates in stored_entries(array):
            pattern[coordinates] = True
    return pattern


def stores_only_entries(array):
    """Whether the format stores no zero that it was not given."""
    last = resolve_format(array.format, array.ndim).levels[-1].type
    return not last.full and last.keyword != "structured"


def assert_safe_to_read(array):
    """Positions and coordinates are in range, though they may be out of order."""
    if isinstance(array, sa.SparseArray):
        *levels, values = array._buffers
        assert check_structure(array._encoding, array.shape, levels, len(values)).value_count <= len(values)


def assert_equals(result, expected, pattern=None):
    actual = to_numpy(result)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual, expected)
    if pattern is not None and isinstance(result, sa.SparseArray) and stores_only_entries(result):
        np.testing.assert_array_equal(pattern_of(result), pattern)

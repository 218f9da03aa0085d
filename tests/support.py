"""The format matrix, and checks that read buffers with plain Python instead of generated code."""

import numpy as np

import sparsa as sa
from sparsa.formats.layout import layout_of
from sparsa.formats.names import resolve_format
from sparsa.formats.validation import check_structure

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


def stored_entries(array):
    """The coordinates and value of each stored entry. Asserts that they are sorted and distinct."""
    encoding, buffers = array._encoding, array._buffers
    layout, entries = layout_of(encoding), {}

    lists = [memoryview(buffer) for buffer in buffers[:-1]]

    def walk(number, parent, path):
        if number == len(encoding.levels):
            assert not entries or path > next(reversed(entries)), f"{path} is out of order"
            entries[path] = buffers[-1][parent]
            return
        level, size = encoding.levels[number], encoding.levels[number].size(array.shape)
        positions = lists[layout.positions[number]] if level.type.has_positions else None
        start, end = level.type.segment(positions, size, parent, parent + 1)
        lanes = level.type.lockstep
        for position in range(start, end, lanes):
            coordinate = position - start
            if not level.type.full:
                field, offset = layout.coordinates[number]
                coordinate = level.type.coordinate(lists[field][offset :: layout.fields[field].stride], position)
                if lanes > 1 and not level.type.mask(lists[field], position // lanes) >> position % lanes & 1:
                    continue
            assert 0 <= coordinate < size
            walk(number + 1, position, (*path, coordinate))

    walk(0, 0, ())
    assert encoding.is_padded or len(entries) == len(buffers[-1])
    located = {tuple(encoding.dim_coordinates(path)): value for path, value in entries.items()}
    inside = {key: value for key, value in located.items() if all(map(int.__lt__, key, array.shape))}
    assert not any(value for key, value in located.items() if key not in inside), "padding must be zero"
    return inside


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
        assert check_structure(array._encoding, array.shape, levels).value_count <= len(values)


def assert_equals(result, expected, pattern=None):
    actual = to_numpy(result)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual, expected)
    if pattern is not None and isinstance(result, sa.SparseArray) and stores_only_entries(result):
        np.testing.assert_array_equal(pattern_of(result), pattern)

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from support import assert_equals, random_dense, stored_entries

import sparsa as sa


@pytest.mark.parametrize(
    ("levels", "count", "message"),
    [
        ([[0, 1, 2], [0, 3]], 2, "coordinate 3 of entry 1 is out of range"),
        ([[0, 1, 2], [0, -1]], 2, "coordinate -1 of entry 1 is out of range"),
        ([[0, 2, 1], [0, 1]], 2, "not monotonic"),
        ([[1, 1, 2], [0, 1]], 2, "start at 1"),
        ([[0, 1], [0]], 1, "needs 3 positions"),
        ([[0, 1, 1, 1], [0]], 1, "needs 3 positions, and 4 are given"),
        ([[0, 1, 5], [0, 1]], 2, "needs 5 coordinates"),
        ([[0, 1, 2], [0, 1]], 1, "describe 2 values"),
        ([[0, 1, 2]], 2, "takes 2 buffers"),
        ([[0, 1, 2], [0.0, 1.5]], 2, "must be integers"),
    ],
)
def test_bad_buffers_are_refused(levels, count, message):
    with pytest.raises(sa.SparsaError, match=message):
        sa.assemble(levels, np.ones(count), shape=(2, 3), format="csr")


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint64])
def test_a_flaw_is_found_wherever_it_lies(dtype):
    """In a whole vector, in the rest after those, and on either side of a row's start."""
    positions, columns = np.array([0, 9, 9, 10, 21], dtype), np.r_[1:10, 4, 1:12].astype(dtype)
    rows, values = np.repeat(np.arange(4), np.diff(positions).astype(int)), np.arange(1.0, 22)
    assert sa.assemble([positions, columns], values, shape=(4, 12), format="csr").values.tolist() == values.tolist()
    for entry in range(len(columns)):
        flawed = columns.copy()
        flawed[entry] = 12
        with pytest.raises(IndexError, match=f"coordinate 12 of entry {entry} is out of range for level 1 of size 12"):
            sa.assemble([positions, flawed], values, shape=(4, 12), format="csr")
        flawed[entry], dense = columns[entry - 1], np.zeros((4, 12))
        np.add.at(dense, (rows, flawed), values)
        assert_equals(sa.assemble([positions, flawed], values, shape=(4, 12), format="csr"), dense, dense != 0)


@pytest.mark.parametrize(
    "levels", ["dense, k : compressed", "compressed, k : compressed", "dense, k : loose_compressed", "dense, k : dense"]
)
def test_batches_of_unequal_lengths_round_trip(levels):
    format, dense = f"(i, j, k) -> (i : batch, j : {levels})", np.zeros((3, 4, 5), np.complex64)
    dense[0, 1, 2], dense[2, :, 1:3] = 1j, 2
    buffers, values = sa.asarray(dense, format).disassemble()
    assert values.shape == (3, 8 if buffers else 20)
    assert_equals(sa.assemble(buffers, values, shape=dense.shape, format=format), dense)


def test_positions_that_descend_are_found_wherever_they_lie():
    for index in range(1, 20):
        positions = np.arange(21)
        positions[index] += 2
        with pytest.raises(ValueError, match=f"not monotonic: {index + 2} at index {index} is followed by {index + 1}"):
            sa.assemble([positions, np.zeros(20, int)], np.ones(20), shape=(20, 1), format="csr")


def test_unsorted_buffers_become_canonical_in_a_copy():
    coordinates, values = np.array([2, 0, 2, 1], np.int32), np.array([1.0, 2, 3, 4])
    array = sa.assemble([np.array([0, 3, 4], np.int32), coordinates], values, shape=(2, 3), format="csr")
    assert stored_entries(array) == {(0, 0): 2, (0, 2): 4, (1, 1): 4}
    assert (coordinates.tolist(), values.tolist()) == ([2, 0, 2, 1], [1, 2, 3, 4])


def test_the_gaps_of_a_loose_level_are_never_read():
    format = "(i, j) -> (i : dense, j : loose_compressed)"
    array = sa.assemble([[3, 4, 0, 2], [0, 2, 99, 1]], [1.0, 2, np.nan, 4], shape=(2, 3), format=format)
    assert stored_entries(array) == {(0, 1): 4, (1, 0): 1, (1, 2): 2}


@pytest.mark.parametrize("format", ["csr", "dcsc", "coo", sa.bsr(2, 3)])
@pytest.mark.parametrize(("shape", "count"), [((7, 9), 40), ((301, 4000), 60_000), ((3, 5), 0)])
def test_triplets_add_up(format, shape, count):
    rng = np.random.default_rng(count)
    coords, values = rng.integers(0, np.array(shape)[:, None], (2, count)), rng.integers(1, 9, count).astype(float)
    dense = np.zeros(shape)
    np.add.at(dense, tuple(coords), values)
    assert_equals(sa.from_coords(coords, values, shape=shape, format=format), dense, dense != 0)


def test_triplets_out_of_range_are_refused():
    with pytest.raises(IndexError, match="coordinate 5 of entry 1 is out of range for dimension 1 of size 5"):
        sa.from_coords([[0, 1], [4, 5]], [1, 2], shape=(2, 5))


@pytest.mark.parametrize("name", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
def test_scipy_round_trip(name):
    dense = random_dense(np.random.default_rng(1), (6, 8))
    array = sa.asarray(sp.csr_array(dense).asformat(name))
    assert_equals(array, dense)
    copy = array.to_scipy()
    np.testing.assert_array_equal(copy.toarray(), dense)
    copy.data[...] = 0
    assert_equals(array, dense)


def test_sharing_with_scipy():
    source = sp.csr_array(np.eye(3))
    shared, copied = sa.asarray(source, copy=False), sa.asarray(source, copy=True)
    source.data[0] = 5
    assert (shared.todense()[0, 0], copied.todense()[0, 0]) == (5, 1)
    with pytest.raises(ValueError, match="copy=False"):
        sa.asarray(source, "csc", copy=False)


def test_scipy_may_prune_its_matrix_in_place():
    source = sp.random_array((400, 400), density=0.2, format="csr", rng=0)
    array = sa.asarray(source, copy=False)
    source.data[::2] = 0
    source.eliminate_zeros()
    np.testing.assert_allclose((array @ array.T + array).todense(), (source @ source.T + source).toarray())


def test_nothing_densifies_silently():
    with pytest.raises(TypeError, match="todense"):
        np.asarray(sa.asarray(np.eye(2)))


@pytest.mark.parametrize("format", ["coo", "dcsr"])
def test_no_cost_follows_a_vast_extent(format):
    n = 10**12
    array = sa.from_coords([[5, n - 1, 5], [n - 1, 7, 3]], [2.0, 3, 4], shape=(n, n), format=format)
    assert stored_entries(array @ array) == {(5, 7): 6}
    assert stored_entries(array + array.T) == {
        (3, 5): 4,
        (5, 3): 4,
        (5, n - 1): 2,
        (7, n - 1): 3,
        (n - 1, 5): 2,
        (n - 1, 7): 3,
    }
    assert stored_entries(array.sum(axis=0)) == {(3,): 4, (7,): 3, (n - 1,): 2}
    with pytest.raises(MemoryError):
        array.todense()
    assert array.sum() == 9


def test_a_cached_validator_needs_no_xdsl():
    call = "sa.assemble([[0, 1], [0]], [1.0], shape=(1, 1), format='csr')"
    eval(call)
    code = f"import sys, sparsa as sa; {call}; print('xdsl' in sys.modules)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"False\n"


@pytest.mark.parametrize("level", ["ell[4]", "columns[2]"])
def test_each_batch_has_the_buffers_of_its_own_sliced_matrix(level):
    dense = np.random.default_rng(0).integers(-5, 4, (2, 9, 7)).clip(0).astype(float)
    format = f"(i, j, k) -> (i : batch, j : dense, k : {level})"
    levels, values = sa.asarray(dense, format).disassemble()
    for batch, matrix in enumerate(dense):
        own_levels, own_values = sa.asarray(matrix, f"(i, j) -> (i : dense, j : {level})").disassemble()
        for rows, own in zip((*levels, values), (*own_levels, own_values), strict=True):
            assert np.array_equal(rows[batch, : len(own)], own)
    array = sa.assemble(levels, values, shape=dense.shape, format=format)
    assert array.format == format and np.array_equal(array.todense(), dense)


def test_a_huge_unsigned_coordinate_is_reported_as_it_is():
    with pytest.raises(sa.SparsaError, match=f"coordinate {2**64 - 1} of entry 0"):
        sa.assemble([[0, 1], np.array([2**64 - 1], np.uint64)], [1.0], shape=(1, 3), format="csr")

import numpy as np
import pytest
import scipy.sparse
import sparse

import sparsa as sa
from sparsa.io import FileFormatError

RNG = np.random.default_rng(0)
CUBE = RNG.random((4, 6, 3)) * (RNG.random((4, 6, 3)) < 0.4)
MATRIX = CUBE[..., 0]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.npz"


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_what_scipy_saves(path, format, kind):
    scipy.sparse.save_npz(path, getattr(scipy.sparse, f"{format}_{kind}")(MATRIX))
    assert sa.read(path).format == "csr"
    np.testing.assert_array_equal(sa.read(path).todense(), MATRIX)


@pytest.mark.parametrize(
    ("dense", "format", "saved"),
    [
        (MATRIX, "csr", "csr"),
        (MATRIX, "csc", "csc"),
        (MATRIX, "bsr(2, 3)", "bsr"),
        (MATRIX, "bsr(3, 4)", "coo"),
        (MATRIX, "dcsr", "coo"),
        (CUBE, "csf", "coo"),
    ],
)
def test_scipy_loads_ours(path, dense, format, saved):
    sa.write(path, sa.asarray(dense, format))
    assert scipy.sparse.load_npz(path).format == saved
    np.testing.assert_array_equal(scipy.sparse.load_npz(path).toarray(), dense)
    np.testing.assert_array_equal(sa.read(path, "dense"), dense)


@pytest.mark.parametrize(
    ("dense", "axes"), [(CUBE, None), (CUBE, (0, 2)), (CUBE, (1,)), (MATRIX, (1,)), (MATRIX[1], ())]
)
def test_pydata_in_memory_and_in_files(path, dense, axes):
    dense = np.where(dense == 0, np.nan, dense)
    source = sparse.COO.from_numpy(dense, fill_value=np.nan)
    source = source if axes is None else sparse.GCXS(source, compressed_axes=axes or None)
    sparse.save_npz(path, source)
    for array in (sa.read(path), sa.asarray(source)):
        assert array.nnz == source.nnz
        np.testing.assert_array_equal(array.todense(), dense)
        np.testing.assert_array_equal(array.to_pydata().todense(), dense)
    sa.write(path, sa.asarray(source))
    np.testing.assert_array_equal(sparse.load_npz(path).todense(), dense)
    with pytest.raises(ValueError, match="Unknown format"):
        scipy.sparse.load_npz(path)


def test_pydata_shares_its_values():
    source = sparse.COO.from_numpy(CUBE)
    assert np.shares_memory(sa.asarray(source, copy=False).values, source.data)
    assert not np.shares_memory(sa.asarray(source, copy=True).values, source.data)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"data": np.array([{}], object)}, "allow_pickle=False"),
        ({"x": 1}, "no member 'shape'"),
        ({"format": "csr", "shape": (1, 2), "data": [1.0], "indptr": [0, 1], "indices": [2]}, "out of range"),
        ({"format": "lil", "shape": (1, 2), "data": [1.0], "indptr": [0, 1], "indices": [0]}, "unknown sparse format"),
    ],
)
def test_bad_archives(path, members, message):
    np.savez(path, **members)
    with pytest.raises(FileFormatError, match=message):
        sa.read(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(FileFormatError, match="damaged"):
        sa.read(path)

import os
import runpy
import subprocess
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from dask.base import tokenize
from dask.sizeof import sizeof

import sparsa as sa

RNG = np.random.default_rng(0)
DENSE = RNG.random((12, 10)) * (RNG.random((12, 10)) < 0.4)
FACTOR = RNG.random((10, 3))


def check(result, expected, is_sparse):
    if is_sparse:
        assert isinstance(result, sa.SparseArray)
        assert result.nnz < result.size
    np.testing.assert_allclose(result.todense() if isinstance(result, sa.SparseArray) else result, expected)


SPARSE_RESULTS = {
    "identity": lambda x: x,
    "elementwise": lambda x: np.log1p(x) * 2 + x,
    "fill": lambda x: np.exp(x),
    "broadcast": lambda x: x * FACTOR[:, 0],
    "where": lambda x: np.where(x > 0.5, x, 0),
    "astype": lambda x: x.astype(np.float32).T,
    "matmul": lambda x: x @ x.T,
    "tensordot": lambda x: np.tensordot(x, x, axes=(1, 1)),
    "einsum": lambda x: np.einsum("ij,kj->ik", x, x),
    "slices": lambda x: x[3:11:2, 1:],
    "take": lambda x: x[[7, 1, 2]],
    "concatenate": lambda x: np.concatenate([x, x], axis=1),
    "reshape": lambda x: x.reshape(-1),
}
OTHER_RESULTS = {
    "sum": lambda x: x.sum(),
    "row sums": lambda x: x.sum(axis=1),
    "mean": lambda x: x.mean(axis=0),
    "max": lambda x: x.max(axis=1),
    "argmax": lambda x: x.argmax(axis=1),
    "any": lambda x: (x > 0.9).any(axis=0),
    "std": lambda x: x.std(axis=0),
    "nanmean": lambda x: np.nanmean(x, axis=1),
    "times dense": lambda x: x @ FACTOR,
    "vector times": lambda x: FACTOR[:, 0] @ x.T,
    "full tensordot": lambda x: np.tensordot(x, x, axes=2),
    "entry": lambda x: x[4, 5],
}


@pytest.mark.parametrize("name", SPARSE_RESULTS | OTHER_RESULTS)
def test_dask_operations(name):
    function = (SPARSE_RESULTS | OTHER_RESULTS)[name]
    result = function(da.from_array(sa.asarray(DENSE), chunks=(5, 6)))
    check(result.compute(), function(DENSE), name in SPARSE_RESULTS)


def test_dask_never_densifies():
    size = 10**6  # One dense chunk would take 2 TB.
    rows, columns = RNG.integers(size, size=(2, 1000))
    array = sa.from_coords([rows, columns], 1.0, (size, size), "csr")
    x = da.from_array(array, chunks=size // 2)
    expected = array.to_scipy()
    result = ((x + x.T).rechunk((size // 4, size))[10:] @ x).compute()
    assert (result.to_scipy() != (expected + expected.T)[10:] @ expected).nnz == 0
    assert (array * x).sum().compute() == 1000


def test_dask_knows_sizes_and_equal_arrays():
    array = sa.asarray(DENSE)
    assert array.nbytes <= sizeof(array) < array.nbytes + 200
    assert tokenize(array) == tokenize(sa.asarray(DENSE))
    assert len({tokenize(x) for x in (array, array * 2, array.T, array + 1, sa.asarray(DENSE, fill_value=9))}) == 5


@pytest.mark.parametrize("imports", ["dask.array as da, sparsa as sa", "sparsa as sa, dask.array as da"])
def test_mixed_operations_in_either_order_of_imports(imports):
    """Each operation is the first that Dask sees of a `SparseArray`, since the script unregisters the type."""
    script = f"""
import numpy as np, {imports}
dense = np.arange(9.0).reshape(3, 3)
for operation in ["D * A", "A - D", "D < A", "D @ A", "np.maximum(D, A)", "np.add(A, D)", "np.concatenate([A, D])"]:
    assert not da.chunk_types.is_valid_chunk_type(sa.SparseArray)
    lazy = eval(operation, {{"np": np, "A": sa.asarray(dense), "D": da.from_array(sa.asarray(dense.T), chunks=3)}})
    assert isinstance(lazy, da.Array), operation
    assert (lazy.compute().todense() == eval(operation, {{"np": np, "A": dense, "D": dense.T}})).all(), operation
    da.chunk_types._HANDLED_CHUNK_TYPES.remove(sa.SparseArray)
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, check=True
    )


@pytest.mark.parametrize("function", [np.nanmean, np.nanvar])
@pytest.mark.parametrize("fill", [0.0, np.nan])
def test_dask_counts_numbers_in_sparse_results(function, fill):
    cube = np.where(DENSE == 0, fill, DENSE).reshape(4, 3, 10)
    cube[:, 0], cube[1, 1, 2] = np.where(np.isnan(cube[:, 0]), 1, cube[:, 0]), np.nan
    chunked = da.from_array(sa.asarray(cube, "coo", fill_value=fill), chunks=(4, 2, 5))
    check(function(chunked, axis=1).compute(), function(cube, axis=1), is_sparse=False)


def test_pagerank_on_worker_processes():
    distributed = pytest.importorskip("distributed")
    example = runpy.run_path(Path(__file__).parents[2] / "examples/dask_pagerank.py")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        links = example["random_web"](200, 5, chunks=4).persist()
        rank, dense = example["pagerank"](links, 1e-9), links.compute().todense()
        check((links @ links.T).compute(), dense @ dense.T, is_sparse=True)
        check(np.nanmean(links, axis=0).compute(), dense.mean(axis=0), is_sparse=False)
        assert set(client.run(sa.get_num_threads).values()) == {1}
        from sparsa.compiler.disk_cache import directory

        assert set(client.run(directory).values()) == {directory()}
    steps = 0.85 * dense / dense.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(rank, np.linalg.solve(np.eye(200) - steps.T, np.full(200, 0.15 / 200)), rtol=1e-6)


LABELLED = {
    "arithmetic": (lambda x: np.sqrt(x * 2) + x, True),
    "select": (lambda x: x.sel(column=["c", "a"]).isel(row=slice(2, 9)).T, True),
    "concat": (lambda x: xr.concat([x, x], "copy"), True),
    "where": (lambda x: x.where(x > 0.5), True),
    "fillna": (lambda x: x.fillna(0), True),
    "chunk": (lambda x: (x.chunk(row=5) * 2).compute(), True),
    "sum": (lambda x: x.sum("row"), False),
    "mean": (lambda x: x.mean("row"), False),
    "max": (lambda x: x.max(), False),
    "std": (lambda x: x.std("row"), False),
    "count": (lambda x: x.count("column"), False),
    "dot": (lambda x: xr.dot(x.fillna(0), xr.DataArray(FACTOR, dims=("column", "k"))), False),
}


@pytest.mark.parametrize("fill", [0.0, np.nan])
@pytest.mark.parametrize("name", LABELLED)
def test_xarray(name, fill):
    function, is_sparse = LABELLED[name]
    dense = np.where(DENSE == 0, fill, DENSE)
    labels = {"dims": ("row", "column"), "coords": {"column": list("abcdefghij")}}
    wrapped = xr.DataArray(sa.asarray(dense, fill_value=fill), **labels)
    check(function(wrapped).data, function(xr.DataArray(dense, **labels)).data, is_sparse)
    assert "SparseArray" in repr(wrapped)

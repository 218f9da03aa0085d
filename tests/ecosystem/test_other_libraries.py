"""Other libraries read a sparse array rightly or raise, and so does Sparsa with their objects."""

import collections
import operator

import numpy as np
import pytest
import scipy.sparse as sp

import sparsa as sa

VECTOR = np.array([0.0, 3, 0, 0, 1])
MATRIX = np.array([[0.0, 2, 0], [1, 0, 0], [0, 4, 3]])


@pytest.mark.parametrize(
    "name", "hist plot boxplot violinplot ecdf stairs stem step imshow pcolormesh contour spy pie eventplot".split()
)
def test_matplotlib_never_plots_the_stored_values_alone(name):
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    for dense in (VECTOR, MATRIX):
        with pytest.raises(TypeError):
            getattr(axes, name)(sa.asarray(dense))


@pytest.mark.parametrize("name", "scatter plot bar errorbar fill_between hist2d hexbin".split())
def test_matplotlib_with_two_arguments(name):
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    with pytest.raises(TypeError):
        getattr(axes, name)(np.arange(5), sa.asarray(VECTOR))


def test_pandas_and_xarray_never_take_the_stored_values_alone():
    pandas, xarray = pytest.importorskip("pandas"), pytest.importorskip("xarray")
    vector = sa.asarray(VECTOR)
    for attempt in (
        lambda: pandas.Series(vector),
        lambda: pandas.DataFrame(sa.asarray(MATRIX)),
        lambda: pandas.DataFrame({"a": vector}),
        lambda: xarray.DataArray(vector).to_numpy(),
        lambda: xarray.DataArray(vector).values,
    ):
        with pytest.raises(TypeError):
            attempt()
    assert xarray.DataArray(vector).mean() == VECTOR.mean()


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.coo_matrix, np.matrix])
def test_a_matrix_times_an_array_is_ambiguous(kind):
    matrix, ours = kind(MATRIX), sa.asarray(MATRIX)
    for multiply in (operator.mul, operator.imul):
        for right in (ours, ours[2]):
            with pytest.raises(TypeError, match="matrix product"):
                multiply(matrix, right)
    np.testing.assert_array_equal((ours * matrix).todense(), MATRIX * MATRIX)
    np.testing.assert_array_equal(sa.asarray(matrix @ ours).todense(), MATRIX @ MATRIX)
    np.testing.assert_array_equal(sa.asarray(matrix * sa.asarray(2.0)).todense(), MATRIX * 2)


@pytest.mark.parametrize("kind", ["Graph", "DiGraph", "MultiGraph"])
def test_a_graph_is_its_adjacency_matrix(kind):
    networkx = pytest.importorskip("networkx")
    graph = getattr(networkx, kind)()
    assert sa.asarray(graph).shape == (0, 0)
    graph.add_edges_from([(7, 2), (2, 5, {"weight": 2.5}), (5, 5), (7, 2)])
    np.testing.assert_array_equal(sa.asarray(graph).todense(), networkx.to_numpy_array(graph))
    np.testing.assert_array_equal(sa.matmul(graph, np.ones(3)), networkx.to_numpy_array(graph).sum(axis=1))
    for other in (graph.nodes, graph.degree, [graph, graph]):
        with pytest.raises(TypeError, match="array"):
            sa.asarray(other)


def test_what_numpy_would_misread_is_refused():
    keyed = collections.UserDict({0: 5.0, 1: 6.0})
    for read in (sa.asarray, sa.sum, sa.eye(2).with_values, lambda x: sa.from_coords([[0, 1]], x)):
        with pytest.raises(sa.SparsaError, match="UserDict"):
            read(keyed)
    for sequence in (collections.deque([1, 2]), range(1, 3), (np.ctypeslib.as_ctypes_type("i4") * 2)(1, 2)):
        assert sa.asarray(sequence).todense().tolist() == [1, 2]


TWICE = np.array([255, 1], np.uint8)


def duplicates_in_torch(layout):
    torch = pytest.importorskip("torch")
    if layout == "csr":
        return torch.sparse_csr_tensor([0, 2], [0, 0], torch.tensor(TWICE), (1, 1), check_invariants=False)
    indices, values = torch.zeros(layout[0], 2, dtype=torch.long), torch.tensor(TWICE).reshape(2, *[1] * layout[1])
    return torch.sparse_coo_tensor(indices, values, (1,) * sum(layout), check_invariants=True)


def duplicates_in_pydata(shape):
    sparse, zeros = pytest.importorskip("sparse"), np.zeros(2, int)
    if shape is None:
        return sparse.COO([zeros, zeros], TWICE, (1, 1), has_duplicates=False)
    return sparse.GCXS((TWICE, zeros, np.array([0, 2])), shape, compressed_axes=(0,) if len(shape) > 1 else None)


DUPLICATES = {
    "coo": lambda: sp.coo_array((TWICE, ([0, 0], [0, 0]))),
    "csr": lambda: sp.csr_array((TWICE, [0, 0], [0, 2])),
    "bsr": lambda: sp.bsr_array((TWICE.reshape(2, 1, 1), [0, 0], [0, 2])),
    **{f"torch {x}": lambda x=x: duplicates_in_torch(x) for x in ("csr", (2, 0), (1, 1), (0, 0))},
    **{f"pydata {x}": lambda x=x: duplicates_in_pydata(x) for x in (None, (1,), (1, 1), (1, 1, 1))},
}


@pytest.mark.filterwarnings("ignore:Sparse .* (beta|invariant)")
@pytest.mark.parametrize("make", DUPLICATES.values(), ids=DUPLICATES)
def test_values_are_cast_before_duplicates_add_up(make):
    for format in (None, "csf", "dense"):
        array = sa.asarray(make(), format, dtype="u2")
        assert (array.dtype, array.todense().item()) == ("u2", 256)


def test_no_result_keeps_a_pydata_operand():
    sparse = pytest.importorskip("sparse")
    for source in (sparse.COO.from_numpy(MATRIX), sparse.GCXS.from_numpy(MATRIX)):
        kept, shared = [sa.asarray(source), sa.transpose(source).T], sa.asarray(source, copy=False)
        source.data *= 2
        np.testing.assert_array_equal([array.todense() for array in (*kept, shared)], [MATRIX, MATRIX, MATRIX * 2])

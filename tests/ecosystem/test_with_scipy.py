import numpy as np
import pytest
import scipy.sparse
from scipy.sparse import linalg

import sparsa as sa

RNG = np.random.default_rng(0)
DENSE = RNG.random((30, 20)) * (RNG.random((30, 20)) < 0.3)
DEFINITE = DENSE.T @ DENSE + np.eye(20)
RIGHT_SIDE = RNG.random(20)


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_every_format_in_out_and_as_an_operand(format, kind):
    source = getattr(scipy.sparse, f"{format}_{kind}")(DENSE)
    array = sa.asarray(source)
    np.testing.assert_array_equal(array.to_scipy().toarray(), DENSE)
    if format in ("csr", "csc", "coo", "bsr"):
        assert array.to_scipy().format == format
        assert not np.shares_memory(array.values, source.data)
        assert np.shares_memory(sa.asarray(source, copy=False).values, source.data)
    ours = sa.asarray(DENSE)
    np.testing.assert_allclose((ours + source).todense(), 2 * DENSE)
    np.testing.assert_allclose((ours @ source.T).todense(), DENSE @ DENSE.T)


def test_a_scipy_operand_on_the_left():
    source, ours = scipy.sparse.csr_array(DENSE), sa.asarray(DENSE)
    np.testing.assert_allclose((source - ours * 3).todense(), -2 * DENSE)
    np.testing.assert_allclose((source @ ours.T).todense(), DENSE @ DENSE.T)
    np.testing.assert_allclose((source * ours).todense(), DENSE**2)


@pytest.mark.parametrize("solve", [linalg.cg, linalg.gmres, linalg.bicg])
def test_linear_solvers(solve):
    solution, status = solve(sa.asarray(DEFINITE), RIGHT_SIDE, rtol=1e-10)
    assert status == 0
    np.testing.assert_allclose(DEFINITE @ solution, RIGHT_SIDE, atol=1e-8)


def test_eigsh():
    np.testing.assert_allclose(linalg.eigsh(sa.asarray(DEFINITE), 3)[0], np.linalg.eigvalsh(DEFINITE)[-3:])


@pytest.mark.parametrize("dense", [DENSE, DENSE.T + 1j * DENSE.T**2])
def test_svds(dense):
    found = np.sort(linalg.svds(sa.asarray(dense), 3, rng=0)[1])[::-1]
    np.testing.assert_allclose(found, np.linalg.svd(dense, compute_uv=False)[:3])


def test_lil_and_dia_whose_parts_differ_in_length_are_refused():
    lists, diagonals = scipy.sparse.lil_array(np.eye(3)), scipy.sparse.dia_array(np.eye(3))
    lists.rows[0], diagonals.offsets = [0, 1], np.array([0, 1, 2], np.int32)
    for source in (lists, diagonals):
        with pytest.raises(sa.SparsaError, match=source.format.upper()):
            sa.asarray(source)

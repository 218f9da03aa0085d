"""Compares a function of sparse arrays with the same function of their dense equivalents."""

import warnings

import numpy as np
from support import random_dense, to_numpy

import sparsa as sa


def sample(shape, format=None, dtype=np.float64, seed=0, density=0.4):
    """Small integers of both signs."""
    rng = np.random.default_rng(seed)
    dense = random_dense(rng, shape, density, dtype)
    if dense.dtype.kind in "ifc":
        dense = dense * rng.choice([-1, 1], shape).astype(dtype) + 0
    return sa.asarray(dense, format)


def assert_close(result, expected):
    actual, expected = to_numpy(result), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
    else:
        tolerance = 20 * float(np.finfo(actual.dtype).eps)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def check(function, *operands, jit=False):
    """Gives the result, for further checks."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = function(*(to_numpy(x) if isinstance(x, sa.SparseArray) else x for x in operands))
    result = (sa.jit(function) if jit else function)(*operands)
    for got, wanted in zip(result, expected, strict=True) if isinstance(expected, tuple) else [(result, expected)]:
        assert_close(got, wanted)
    return result

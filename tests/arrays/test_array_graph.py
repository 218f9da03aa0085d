"""The graph's types, which key the caches, and the scalar functions that are traced into them."""

import numpy as np
import pytest

import sparsa as sa
from sparsa.graph import expressions as ex
from sparsa.graph.operations import Gather, Lookup, Reshape, Shift

X, Y = ex.Load(ex.FLOAT64, 0), ex.Load(ex.FLOAT64, 1)
LEFT, RIGHT = np.array([[1.0, 0, 3], [0, 2, 5]]), np.array([4.0, -1, 2])


def test_distinct_operations_and_expressions_have_distinct_keys():
    def samples():
        numbers = [ex.literal(x, ex.FLOAT64) for x in (0.0, -0.0, np.nan)]
        pairs = [form(ex.FLOAT64, X, Y) for form in (ex.At, ex.Either, ex.FilledIn)]
        leaves = [ex.Load(ex.INT64, 0), ex.LoopIndex(ex.INT64, 0), X]
        return [*numbers, *pairs, *leaves, Gather((1, 1)), Reshape((1, 1)), Shift(), Lookup()]

    assert samples() == samples()
    assert len({*samples(), *samples()}) == len(set(map(repr, samples()))) == len(samples())


def test_an_expression_is_matched_and_replaced_but_never_changed():
    cast = ex.cast(X, ex.INT64)
    match cast.replace(operand=Y):
        case ex.Cast(dtype, operand=ex.Load(operand=number)):
            found = dtype, number
    assert found == (ex.INT64, 1) and cast.operand == X
    with pytest.raises(AttributeError):
        cast.operand = Y


def _doubled_in_place(x, y):
    x = x * y
    x += x
    return x


@pytest.mark.parametrize(
    "multiply",
    [
        lambda x, y: np.where(x > y, x**2, abs(y)),
        lambda x, y: np.clip(x, 0, 2) * y.real + round(x / 3),
        lambda x, y: y.astype(np.int64) ** 2 + 2 ** x.astype(np.int64) * 0.5,
        _doubled_in_place,
    ],
)
def test_a_semiring_takes_any_elementwise_function(multiply):
    expected = [sum(multiply(x, y) for x, y in zip(row, RIGHT) if x) for row in LEFT]
    product = sa.matmul(sa.asarray(LEFT, "csr"), RIGHT, semiring=(np.add, multiply))
    np.testing.assert_allclose(product, expected)


@pytest.mark.parametrize("multiply", [max, lambda x, y: np.cumsum(x), lambda x, y: x * RIGHT])
def test_a_semiring_refuses_what_is_not_elementwise(multiply):
    with pytest.raises(sa.SparsaError, match="made of ufuncs"):
        sa.matmul(sa.asarray(LEFT, "csr"), RIGHT, semiring=(np.add, multiply))

"""Random expressions, formats, dtypes and shapes against dense NumPy, eager and jitted."""

import os

import numpy as np
from array_checks import check, sample
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import MATRIX_FORMATS

UNARY = [
    abs,
    lambda a: a + 1,
    lambda a: a * 2,
    lambda a: (a > 1).astype(a.dtype),
    lambda a: a[::-1, ::-1],
    lambda a: a.reshape(a.shape[::-1]).T,
    lambda a: np.triu(a),
    lambda a: a * a.max(axis=0, keepdims=True),
    lambda a: a + a.sum(axis=1, keepdims=True),
    lambda a: a - a.argmin(axis=1, keepdims=True),
    lambda a: np.concatenate([a[:, 1:], a[:, :1]], axis=1),
]
BINARY = [
    np.add,
    np.subtract,
    np.multiply,
    np.maximum,
    lambda a, b: np.where(a, b, a),
    lambda a, b: a * (b.T @ b).sum(axis=0),
    lambda a, b: a @ (a.T @ b),
    lambda a, b: a * ((a @ b.T) @ b),
]
EXPRESSIONS = st.recursive(
    st.integers(0, 1),
    lambda inner: st.tuples(st.sampled_from(UNARY), inner) | st.tuples(st.sampled_from(BINARY), inner, inner),
    max_leaves=4,
)
OPERANDS = st.tuples(
    st.sampled_from([*MATRIX_FORMATS, None]), st.sampled_from([np.float64, np.int64, np.int16, np.uint8])
)


def value_of(expression, operands):
    if isinstance(expression, int):
        return operands[expression]
    return expression[0](*(value_of(argument, operands) for argument in expression[1:]))


@settings(
    max_examples=int(os.environ.get("SPARSA_EXAMPLES", "14")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.sampled_from(BINARY), EXPRESSIONS, EXPRESSIONS, OPERANDS, OPERANDS, st.integers(1, 9), st.integers(1, 9))
def test_random_expressions(root, left, right, first, second, rows, columns):
    operands = []
    for seed, (format, dtype) in enumerate((first, second)):
        array = sample((rows, columns), format, dtype, seed)
        operands.append(array.todense() if format is None else array)
    for jit in (False, True):
        check(lambda *xs: value_of((root, left, right), xs), *operands, jit=jit)

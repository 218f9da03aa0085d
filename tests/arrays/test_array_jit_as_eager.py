"""A jitted function against the same function undecorated."""

import copy
import dataclasses
import functools
import itertools
import tracemalloc
from collections import OrderedDict, defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from array_checks import assert_close, sample
from support import pattern_of

import sparsa as sa


def agree(function, *arguments):
    """Results, writes and sharing. Gives the jitted results."""
    jitted = sa.jit(function)
    for _ in range(2):
        runs = []
        for version in (function, jitted):
            given = copy.deepcopy(arguments)
            results = version(*given)
            runs.append([*(results if isinstance(results, tuple) else [results]), *given])
        for expected, got in zip(*runs, strict=True):
            assert type(got) is type(expected)
            if isinstance(got, sa.SparseArray):
                assert got.format == expected.format
                np.testing.assert_array_equal(pattern_of(got), pattern_of(expected))
                np.testing.assert_array_equal(got.fill_value, expected.fill_value)
                expected = expected.todense()
            if got is not None:
                assert_close(got, expected)
        dense = [[x for x in run if isinstance(x, np.ndarray)] for run in runs]
        sharing = [[np.shares_memory(*pair) for pair in itertools.combinations(run, 2)] for run in dense]
        assert sharing[0] == sharing[1]
    return runs[1]


def on_an_argument(A, x):
    x += A @ x


def on_a_temporary(A, x):
    r = A @ x
    before, alias = r.copy(), r
    r *= 2
    r -= x
    return r, before, alias


def on_a_plain_array(A, x):
    y = np.zeros(6)
    y += A @ x
    first = A @ y
    y += first
    return y, first


def through_a_view(A, x):
    old, tail = A @ x, x[1:]
    tail += old[:-1]
    x *= 2
    x[::2] -= 1
    return old, tail, A @ x


def through_a_view_of_a_temporary(A, x):
    r = A @ x
    square = r.reshape(2, 3)
    flat = square.T.ravel()
    square += 1
    r *= 3
    return r, square, flat


def through_another_function(A, x):
    np.add(x, A @ x, out=x)
    sa.matmul(A, x, out=x)
    np.clip(x, -5, 5, out=x)
    x[x > 4] = np.nan
    y = np.nan_to_num(x, copy=False)
    y += 1
    np.divmod(x, 2, out=(x, x[::-1].copy()))
    return x


def on_a_scalar(A, x):
    total = before = x.sum()
    total += 1
    B = A
    B *= 2
    return total, before, B


@pytest.mark.parametrize(
    "function",
    [
        on_an_argument,
        on_a_temporary,
        on_a_plain_array,
        through_a_view,
        through_a_view_of_a_temporary,
        through_another_function,
        on_a_scalar,
    ],
)
def test_writes(function):
    agree(function, sample((6, 6)), np.arange(6.0))


def test_a_write_to_an_argument_fuses():
    def step(A, x, y):
        y += A @ x
        y *= 0.5

    x, y = np.ones(6), np.ones(6)
    assert sa.jit(step).explain(sample((6, 6)), x, y).count("steps") == 1
    assert (y == 1).all()


def test_writes_follow_numpys_rules():
    def add(x, y):
        x += y

    frozen = np.broadcast_to(1.0, 3)
    for error, x, y in ((TypeError, np.arange(3), 0.5), (ValueError, frozen, 1), (ValueError, np.ones(3), np.eye(3))):
        with pytest.raises(error):
            sa.jit(add)(x, y)
    agree(add, np.ones(3, np.float32), np.arange(3.0))
    agree(add, np.array(2.0), 1)


def test_arguments_that_overlap():
    def shift(x, y):
        before = y * 1
        x += y
        return before + y

    for views in (lambda z: (z, z), lambda z: (z[1:], z[:-1])):
        memories = np.arange(5.0), np.arange(5.0)
        assert_close(sa.jit(shift)(*views(memories[0])), shift(*views(memories[1])))
        assert_close(*memories)


def test_a_write_before_an_error_stays():
    def failing(x):
        x += 1
        raise KeyError

    x = np.zeros(2)
    with pytest.raises(KeyError):
        sa.jit(failing)(x)
    assert x.tolist() == [1, 1]


@pytest.mark.parametrize("is_argument", [False, True])
def test_a_buffer_that_the_function_rewrites(is_argument):
    A, holder = sa.eye(3), SimpleNamespace(buffer=np.ones(3))
    view = np.broadcast_to(holder.buffer, 3)

    def rewrite():
        holder.buffer[1] = 5

    def function(A, x=view):
        first = A @ x
        rewrite()
        return first, A @ x

    first, second = sa.jit(function)(A, *[view] * is_argument)
    assert (first.tolist(), second.tolist()) == ([1, 1, 1], [1, 5, 1])


def test_a_captured_name_sees_a_write():
    state = np.ones(3)

    def function(x):
        x += 1
        return state.sum()

    assert sa.jit(function)(state) == 6


@pytest.mark.parametrize(
    "function",
    [
        lambda A, x: (r := A @ x, r.copy(), r, copy.copy(r)),
        lambda A, x: (A @ x, A @ x),
        lambda A, x: (x.copy(), x, x[:], x[1:], x[[0, 1]], x[0], x[0, ...]),
        lambda A, x: (x.reshape(2, 3), x.flatten(), x.ravel(), x.astype(float), x.reshape(2, 3).T.ravel()),
        lambda A, x: (r := A @ x, r[::-1], r.reshape(3, 2).T, r.flatten(), r.reshape(3, 2).copy()),
        lambda A, x: (np.tile(x, 1), np.repeat(x, 1), np.flip(x), np.broadcast_to(x, (2, 6)), x.real, np.copy(x)),
        lambda A, x: (np.diag(x), np.where(x.sum() > 0, 1.0, 2.0), np.split(x, 2)[1], np.clip(x, None, None)),
        lambda A, x: (A.values * 1, A.values.copy(), A.astype("f4") / A.nnz, (A @ A).nnz),
    ],
)
def test_results_have_eager_types_and_sharing(function):
    agree(function, sample((6, 6)), np.arange(6.0))


def normalized_logarithm(A):
    L = np.log(abs(A) + 1)
    return L / L.sum(1, keepdims=True)


@pytest.mark.parametrize("format", ["csr", "coo", sa.bsr(2, 2)])
@pytest.mark.parametrize(
    "function",
    [
        normalized_logarithm,
        lambda A: (abs(A) > abs(A).mean()) @ A,
        lambda A: (A.min() < A, (A + A.sum()).fill_value),
        lambda A: np.vstack([A + 1, A + 1]),
        lambda A: (np.exp(A) - 1) * np.full(6, np.inf),
        lambda A: np.clip(A, 0, A.max() / 2) / np.zeros(6),
        lambda A: np.where(A, np.ones((6, 6)), A.sum() * 0),
    ],
)
def test_a_fill_is_computed(function, format):
    dense = sample((6, 6)).todense()
    dense[2:4] = 0
    agree(function, sa.asarray(dense, format))


def test_a_fill_follows_the_data_of_each_call():
    function = sa.jit(lambda A: A.mean() < A)
    for sign in (1, -1, 1):
        dense = sign * np.eye(3)
        result = function(sa.asarray(dense))
        assert result.fill_value == (sign < 0)
        assert_close(result, dense > dense.mean())


def test_a_complex_zero_that_a_join_takes_as_its_fill_keeps_a_product_sparse():
    filled = sa.asarray([[1j, 2, -1]], "csr", fill_value=-1)
    product = sa.jit(lambda A, B: A @ np.vstack([B, A[:2]]))(sa.eye(3), filled)
    assert product.format == "csr"
    assert_close(product, np.array([[1j, 2, -1], [1, 0, 0], [0, 1, 0]]))


def test_functions_that_make_an_ndarray_of_a_scalar():
    agree(lambda A: (np.roll(A.sum(), 1), np.tile(A.sum(), ()), np.broadcast_to(A.sum(), ())), sa.eye(2))


def test_a_computed_zero_fill_costs_the_entries():
    A = sa.eye(200_000)
    assert sa.jit(lambda A: (A.mean() < A) @ A)(A).nnz == 200_000


def test_a_value_that_a_fill_needs_is_computed_once():
    def function(A):
        P = A @ A
        return P.max() <= P

    agree(function, sample((6, 6)))
    assert sa.jit(function).explain(sample((6, 6))).count("add over d1 of (a0") == 1


def test_a_long_trace_drops_what_it_has_read():
    def function(A, x):
        for _ in range(20):
            x = x + (x.max() < A) @ (x * np.ones(len(x)))
        return x

    arguments, jitted = (sa.eye(100_000), np.full(100_000, 0.5)), sa.jit(function)
    assert_close(jitted(*arguments), function(*arguments))
    tracemalloc.start()
    jitted(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * arguments[1].nbytes


@pytest.mark.parametrize("weight", [np.inf, 1e300])
def test_a_weight_stays_outside_its_sum(weight):
    M, P, K = sa.asarray([[weight]]), np.array([[1e10, -1e10, 1, 0]]), np.ones((4, 1))
    for left in (P, sa.asarray(P)):
        assert sa.jit(lambda M, P, K: M * (P @ K))(M, left, K).item() == weight
        assert sa.jit(lambda M, P, K: (M * (P @ K)).sum())(M, left, K) == weight


@dataclasses.dataclass
class State:
    x: object


@pytest.mark.parametrize("container", [dict, OrderedDict, lambda **x: defaultdict(list, x), SimpleNamespace, State])
def test_containers_carry_arrays_both_ways(container):
    def items(value):
        return value if isinstance(value, dict) else vars(value)

    def function(A, state):
        items(state)["x"] = A @ items(state)["x"]
        items(state)["calls"] = 1
        return state, container(x=items(state)["x"] + 1)

    state = container(x=np.ones(3))
    same, fresh = sa.jit(function)(sa.eye(3) * 2, state)
    assert same is state
    assert type(fresh) is type(state)
    assert (items(state)["x"].tolist(), items(state)["calls"], items(fresh)["x"].tolist()) == ([2] * 3, 1, [3] * 3)


def test_an_argument_list_takes_results():
    history = []
    sa.jit(lambda A, log: log.append(A.sum()))(sa.eye(3), history)
    assert history == [3]


class Box:
    def __init__(self, value=None):
        self.value = value

    @sa.jit
    def step(self, A):
        self.value = self.value + A @ self.value
        return Box((self.value, [A.sum()]))


def test_attributes_and_captured_names_take_results():
    box, history, last = Box(np.ones(2)), [], None
    value, (total,) = box.step(sa.eye(2)).value
    assert (value is box.value, value.tolist(), total) == (True, [2, 2], 2)

    def function(A):
        nonlocal last
        last = A.sum()
        history.append((last, A))

    A = sa.eye(3)
    sa.jit(function)(A)
    assert (last, history[0][0], history[0][1] is A) == (3, 3, True)


def test_a_container_with_two_names():
    matrix = sp.eye_array(3)
    state = {"A": matrix, "x": np.ones(3), "steps": 0}

    def step(given):
        given["x"] = given["A"] @ given["x"] * 2
        state["steps"] += 1
        return state["x"].sum()

    assert [sa.jit(step)(state) for _ in range(2)] == [6, 12]
    assert (state["steps"], state["A"] is matrix) == (2, True)


def test_other_objects_cannot_carry_tracers():
    with pytest.raises(TypeError, match="cannot leave a jitted function in a partial"):
        sa.jit(lambda A: functools.partial(print, A + A))(sa.eye(3))


def test_a_matrix_product_never_turns_elementwise():
    M, X = sp.csr_matrix(np.ones((2, 2))), np.ones((2, 2))
    for function in (
        lambda m, x: m * m,
        lambda m, x: (2 * m).T * x,
        lambda m, x: x * m,
        lambda m, x: X * m,
        lambda m, x: m**2,
        lambda m, x: M * x,
        lambda m, x: x * M,
    ):
        with pytest.raises(TypeError, match="matrix product"):
            sa.jit(function)(M, X)
    assert_close(sa.jit(lambda m, x: ((m * 2) @ x) * x + M @ x)(M, X), np.full((2, 2), 6.0))


def test_a_negative_integer_power_raises():
    with pytest.raises(ValueError, match="negative integer powers"):
        sa.jit(lambda x: x ** (x - 2))(np.arange(3))

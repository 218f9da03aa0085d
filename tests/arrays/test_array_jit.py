import pickle
import subprocess
import sys

import numpy as np
import pytest
from array_checks import assert_close, check, sample
from support import pattern_of, to_numpy

import sparsa as sa
from sparsa.array import runners


def steps(function, *arguments):
    text = sa.jit(function).explain(*arguments)
    return text[text.index("steps\n") : text.index("  return")].splitlines()[1:]


def test_a_sampled_product_is_never_formed():
    n = 200_000
    A, Q = sa.eye(n), np.full((n, 2), 0.5)
    for function in (
        lambda a, q: a * (q @ q.T),
        lambda a, q: a * np.tanh(q @ q.T / 2),
        lambda a, q: np.where(a, q @ q.T, 0),
    ):
        assert all(": csr" in step for step in steps(function, A, Q))
        assert_close(sa.jit(function)(A, Q)[:3, :3], function(np.eye(3), Q[:3]))


def test_chains_and_reductions_become_one_nest():
    for dtype, function in (
        (float, lambda a, b: (np.tanh(a + b) * a).sum(axis=1)),
        (int, lambda a, b: ((a @ a) * b).sum()),
    ):
        A, B = sample((6, 6), dtype=dtype), sample((6, 6), dtype=dtype, seed=1)
        assert len(steps(function, A, B)) == 1
        check(function, A, B, jit=True)


def test_a_temporary_stays_where_fusing_would_repeat_work():
    A, x = sample((6, 6)), np.arange(6.0)
    for function in (lambda a, x: a @ (a @ x), lambda a, x: a @ np.exp(x)):
        assert len(steps(function, A, x)) == 2
        check(function, A, x, jit=True)


def test_fusion_keeps_the_pattern():
    A, B, X = sample((6, 6), density=0.15), sample((6, 6), seed=1), np.ones((6, 6))
    for function in (lambda a, b, x: b * (a @ x), lambda a, b, x: b * (a @ a), lambda a, b, x: b * (a + x)):
        np.testing.assert_array_equal(pattern_of(check(function, A, B, X, jit=True)), pattern_of(function(A, B, X)))


def test_topk_fuses_with_its_product():
    X = sample((40, 9))
    nearest = sa.jit(lambda x: (x @ x.T).stored.topk(3, axis=1))
    assert_close(nearest(X), (X @ X.T).stored.topk(3, axis=1).todense())
    text = nearest.explain(X)
    assert "workspace, keeping only the top k" in text
    assert "a conversion of a0" in text
    assert "for d" in text


@pytest.mark.parametrize("format", ["csr", "(i, j) -> (i : dense, j : compressed), posWidth = 64", "csc"])
def test_a_row_wise_pipeline_runs_in_blocks_of_rows(format, threads):
    threads(1)
    rng = np.random.default_rng(0)
    A = sa.concatenate([sa.random((6000, 50), 0.5, rng=rng), sa.zeros((9000, 50))]).asformat(format)
    Q, K, V = rng.random((15_000, 4)), rng.random((50, 4)), rng.random((50, 40))
    attention = sa.jit(lambda a, q, k, v: (a * (q @ k.T)).stored.softmax(axis=1) @ v)
    dense = A.todense()
    weights = np.exp(dense * (Q @ K.T)) * (dense != 0)
    assert_close(attention(A, Q, K, V), weights / np.maximum(weights.sum(1, keepdims=True), 1) @ V)
    assert ("for each block of rows" in attention.explain(A, Q, K, V)) == (format != "csc")


def test_new_sizes_and_scalars_do_not_recompile():
    function = sa.jit(lambda a, x, scale: (a * scale) @ x / a.shape[0] + a.mean())
    arguments = [(sample((n, n + 1)), np.ones(n + 1), scale) for n, scale in ((3, 2.0), (8, -0.5), (20, 7))]
    function(*arguments[0])
    compiled = runners._kernel.cache_info().misses
    for A, x, scale in arguments:
        assert_close(function(A, x, scale), function.__wrapped__(to_numpy(A), x, scale))
    assert runners._kernel.cache_info().misses == compiled


def test_captured_arrays_are_never_stale():
    A, weights = sample((4, 4)), np.ones(4)
    function = sa.jit(lambda a: a @ (weights * 2) + weights)
    function(A)
    weights[:] = 3
    assert_close(function(A), A.todense() @ np.full(4, 6.0) + 3)

    def reuses_a_buffer(a):
        buffer = np.ones(4)
        first = a @ buffer
        buffer[:] = 2
        return first + a @ buffer

    check(reuses_a_buffer, A, jit=True)


def test_branching_and_escaping_are_errors():
    class Slot:
        __slots__ = ("value",)

    A, escaped = sample((4, 4)), Slot()
    with pytest.raises(TypeError, match="cannot branch"):
        sa.jit(lambda a: a if a.sum() > 0 else -a)(A)
    sa.jit(lambda a: setattr(escaped, "value", a))(A)
    with pytest.raises(TypeError, match="outside the call"):
        escaped.value + 1


@sa.jit
def _centered(a):
    return a - a.mean()


def test_nesting_containers_and_pickling():
    A = sample((4, 4))
    result = sa.jit(lambda given, *, name: {name: [_centered(given["a"]), given["a"], 5]})({"a": A}, name="out")["out"]
    assert_close(result[0], A.todense() - A.todense().mean())
    assert result[1] is A
    assert result[2] == 5
    assert pickle.loads(pickle.dumps(_centered)) is _centered


def test_options_reach_the_compiler():
    function, arguments = sa.jit(lambda a, x: a @ x), (sample((4, 4)), np.ones(4))
    function(*arguments)
    compiled = runners._kernel.cache_info().misses
    with sa.options(parallelization_strategy="none", vl=2):
        assert "threads" not in function.explain(*arguments)
        assert_close(function(*arguments), to_numpy(arguments[0]).sum(axis=1))
    assert runners._kernel.cache_info().misses == compiled + 1


def test_a_cached_program_starts_without_xdsl():
    call = "sa.jit(lambda a: (a @ a).stored.topk(1)[1:])(sa.eye(3))"
    script = f"import sys, sparsa as sa; {call}; print('xdsl' in sys.modules)"
    for _ in range(2):
        output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output == "False\n"

"""A long function calls a function for each form of step, and gives its many results through memory."""

import numpy as np
import pytest

import sparsa as sa
from sparsa.compiler import pipeline

RNG = np.random.default_rng(0)
DENSE = RNG.random((12, 12)) * (RNG.random((12, 12)) < 0.3)
X = RNG.random(12)


def dense(array):
    return array.todense() if isinstance(array, sa.SparseArray) else array


@pytest.mark.parametrize(
    "step",
    [
        lambda a, x, i: a @ (x + i),
        lambda a, x, i: a * (i + 2.0) + (a if i % 2 else a.T),
        lambda a, x, i: a[i % 5 :, 1:9].sum(axis=i % 2),
        lambda a, x, i: [np.maximum, np.minimum, np.add][i % 3](a, a * x).max(axis=1),
        lambda a, x, i: np.cumsum(a @ (x * i)),
    ],
)
def test_many_results_agree_with_numpy(step):
    results = sa.jit(lambda a, x: [step(a, x, i) for i in range(70)])(sa.asarray(DENSE), X)
    for i, result in enumerate(results):
        np.testing.assert_allclose(dense(result), step(DENSE, X, i))


def test_equal_steps_are_compiled_once(monkeypatch):
    texts, to_machine_code = [], pipeline.to_machine_code
    monkeypatch.setattr(
        pipeline, "to_machine_code", lambda text, *rest: texts.append(text) or to_machine_code(text, *rest)
    )
    monkeypatch.setattr("sparsa.compiler.disk_cache.load", lambda key: None)
    A = sa.asarray(DENSE)
    for count in (13, 41):
        sa.jit(lambda a, x, count=count: [a @ (x - i) for i in range(2, count)])(A, X)
    few, many = texts[-2:]
    assert few.count("\ndefine ") == many.count("\ndefine ")
    assert many.count("insertvalue") <= few.count("insertvalue")


def test_each_equal_step_is_explained_with_its_own_operands():
    operands = [sa.asarray(DENSE * (i + 1)) for i in range(10)]
    text = sa.jit(lambda x, *arrays: [a @ x for a in arrays]).explain(X, *operands)
    assert len({line for line in text.splitlines() if "for d1 in level 1 of" in line}) == 10


def test_a_long_mlir_function_keeps_the_constants_of_its_kernels():
    kernels = "".join(
        f"""%c{n} = arith.constant {factor} : f64
        %r{n} = linalg.generic #each ins(%x : !T) outs(%e : !T) {{
        ^bb0(%a: f64, %b: f64):
          %p = arith.mulf %a, %c{n} : f64
          linalg.yield %p : f64
        }} -> !T
        """
        for n, factor in enumerate(["0.0", "-0.0", "2.0"] * 4)
    )
    types = ", ".join(["!T"] * 12)
    module = sa.compile(f"""!T = tensor<12xf64>
        #each = {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
        func.func @f(%x: !T) -> ({types}) {{
          %e = tensor.empty() : !T
          {kernels}
          return {", ".join(f"%r{n}" for n in range(12))} : {types}
        }}""")
    for result, factor in zip(module.f(X), [0.0, -0.0, 2.0] * 4, strict=True):
        np.testing.assert_array_equal(result, X * factor)

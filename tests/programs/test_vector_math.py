"""MLIR programs and NumPy's ufuncs share their math functions."""

import numpy as np
import pytest

import sparsa as sa


def elementwise(op, type, arity=1):
    tensor, names = f"tensor<?x{type}>", [f"%x{n}" for n in range(arity)]
    return sa.compile(f"""
        func.func @f({", ".join(f"{name}: {tensor}" for name in names)}) -> {tensor} {{
          %r = {op} {", ".join(names)} : {tensor}
          return %r : {tensor} }}""").f


@pytest.mark.parametrize(
    ("name", "type", "dtype"), [("exp", "f64", np.float64), ("log", "f16", np.float16), ("log1p", "f32", np.float32)]
)
def test_both_front_ends_give_the_same_bits(name, type, dtype):
    x, ufunc = np.random.default_rng(0).uniform(0, 9, 1001).astype(dtype), getattr(np, name)
    result = elementwise(f"math.{name}", type)(x)
    np.testing.assert_array_equal(result, sa.jit(lambda x: ufunc(x))(x))
    np.testing.assert_array_max_ulp(result, ufunc(x.astype(np.longdouble)).astype(dtype), 2)


def test_integer_powers():
    base, exponent = (grid.ravel() for grid in np.meshgrid([-3, -1, 1, 2, 7], [-3, -2, 0, 1, 5, 62, 2**40 + 1]))
    powers = base ** abs(exponent)
    expected = np.where((exponent < 0) & (abs(base) > 1), 0, powers)
    np.testing.assert_array_equal(elementwise("math.ipowi", "i64", 2)(base, exponent), expected)

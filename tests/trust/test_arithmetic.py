"""Operations that trap, or that LLVM leaves undefined, give NumPy's answers."""

import itertools

import numpy as np
import pytest

import sparsa as sa


def stored(values):
    return sa.assemble([[0, len(values)], np.arange(len(values))], values, shape=values.shape, format="csf")


def check(function, *operands):
    """Enough copies for whole vectors and a tail."""
    operands = [np.tile(operand, 3) for operand in operands]
    with np.errstate(all="ignore"):
        expected = function(*operands)
    for got, wanted in zip(sa.jit(function)(*map(stored, operands)), expected, strict=True):
        np.testing.assert_array_equal(got.todense(), wanted, strict=True)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint32])
def test_division_and_shifts(dtype):
    info = np.iinfo(dtype)
    edges = [info.min, info.min + 1, -7, -1, 0, 1, 2, info.bits - 1, info.bits, info.bits + 1, 100, info.max]
    pairs = np.array(list(itertools.product([x for x in edges if x >= info.min], repeat=2)), dtype).T
    check(lambda a, b: (a // b, a % b, np.fmod(a, b), a << b, a >> b), *pairs)


@pytest.mark.parametrize("number", [0, -1, 64])
def test_a_scalar_on_the_right(number):
    check(lambda a: (a // number, a % number, a << number, a >> number), np.array([-(2**63), -5, 0, 7]))


def test_narrowing_casts():
    integers = np.array([-(2**63), -(2**31) - 1, -129, -1, 0, 256, 65_520, 2**32 + 5, 2**53 + 1, 2**63 - 1])
    targets = [np.int8, np.uint32, np.uint64, np.float16, np.float32, bool]
    check(lambda a, b: [x.astype(target) for x in (a, b) for target in targets], integers, integers.view(np.uint64))
    check(lambda a: (a.astype(np.float32), a.astype(np.float16)), np.array([1e39, -1e300, 1e-300, 65_520, np.nan]))


def test_a_negative_integer_power_is_refused():
    with pytest.raises(ValueError, match="negative"):
        stored(np.array([2, 3])) ** stored(np.array([1, -1]))

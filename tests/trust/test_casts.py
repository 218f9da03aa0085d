"""Real numbers that an integer type cannot hold."""

import numpy as np
import pytest
from test_arithmetic import stored

import sparsa as sa


@pytest.mark.parametrize("source", [np.float16, np.float32, np.float64])
def test_casts_of_real_numbers_out_of_range(source):
    """NumPy casts with C, so its answers are the CPU's. Where its scalar and vector loops differ, either will do."""
    edges = [
        sign * (2.0**bits + step)
        for bits in (0, 7, 8, 15, 16, 31, 32, 63, 64, 99)
        for step in (-1, 0, 0.5)
        for sign in (1, -1)
    ]
    with np.errstate(over="ignore"):
        values = np.array([*edges, np.nan, np.inf, -np.inf], source)
    targets = [np.int8, np.uint16, np.int32, np.int64, np.uint64, np.uint8, np.int16, np.uint32, bool]
    results = sa.jit(lambda a: [a.astype(target) for target in targets])(stored(values))
    for target, got in zip(targets, results, strict=True):
        with np.errstate(all="ignore"):
            one_by_one, at_once = np.concatenate([x.astype(target) for x in values[:, None]]), values.astype(target)
        is_right = (got.todense() == one_by_one) | (got.todense() == at_once)
        assert is_right.all(), (target, values[~is_right], got.todense()[~is_right], at_once[~is_right])

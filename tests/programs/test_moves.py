"""Slices, concatenations, padding and reshapes between any two encodings give what NumPy gives."""

import numpy as np
import pytest
from random_moves import random_moves

import sparsa as sa


@pytest.mark.parametrize("seed", range(8))
def test_moves_between_random_encodings(seed):
    text, expected = random_moves(seed)
    for result, array in zip(sa.compile(text).moves(), expected, strict=True):
        np.testing.assert_array_equal(result, array)

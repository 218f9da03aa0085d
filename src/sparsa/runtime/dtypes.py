"""Finds dtypes by name."""

import numpy as np


def dtype_named(name: str) -> np.dtype:
    if name == "bfloat16":
        import ml_dtypes  # Takes most of a second, so only on use.

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)

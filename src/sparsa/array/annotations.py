"""The types of what operations take and give."""

from typing import Any

import numpy as np

from sparsa.array.sparse_array import SparseArray
from sparsa.array.tracing.traced import Traced

type ArrayLike = Any
"""What a caller may pass for an array: one of ours or NumPy's, a number, nested lists, or another library's array."""

type Sparse = SparseArray | Traced
"""A sparse array, or what stands for one under `jit`."""

type Operand = np.ndarray | SparseArray | Traced
"""What `as_operand` makes of an `ArrayLike`, and so all that a kernel can read."""

type Result = Any
"""An `Operand` or a NumPy scalar. The operands' formats say which, so a union would make every caller narrow it."""

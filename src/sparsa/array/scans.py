"""Running sums and products. An entry changes all the cells after it, so their results are dense."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.arguments import deliver, one_axis, optional_dtype
from sparsa.array.conversion import convert
from sparsa.array.execution import Traced, as_operand
from sparsa.errors import OperandTypeError

__all__ = ["cumprod", "cumsum"]


def accumulate(ufunc: np.ufunc, array: Any, axis: int | None = 0, dtype: DTypeLike | None = None) -> np.ndarray:
    """The entries are written to the result, which is then scanned in place."""
    array = as_operand(array)
    if isinstance(array, Traced):
        raise OperandTypeError("under jit, cumsum and other scans are not supported; call them outside")
    wanted = optional_dtype(dtype) or ufunc.accumulate(np.zeros(1, array.dtype)).dtype
    result = np.asarray(convert(array, None, wanted))
    result, axis = (result.reshape(-1), 0) if axis is None else (result, one_axis(axis, result.ndim))
    return ufunc.accumulate(result, axis, wanted, out=result)


def cumsum(array: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None) -> np.ndarray:
    """The running sums along an axis, or over the flattened array, as an ndarray."""
    return deliver(accumulate(np.add, array, axis, dtype), out)


def cumprod(array: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None) -> np.ndarray:
    """The running products along an axis, or over the flattened array, as an ndarray."""
    return deliver(accumulate(np.multiply, array, axis, dtype), out)

"""Gives the values of an update the dtype of the array that takes them, by NumPy's rules."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral

import numpy as np

from sparsa.array.annotations import ArrayLike, Operand, Result
from sparsa.array.errors import ScalarOverflowError
from sparsa.array.execution import Traced, as_operand
from sparsa.array.ops.elementwise import astype
from sparsa.array.ops.operands import known
from sparsa.errors import ArgumentError, OperandTypeError, SparsaError

_PYTHON_DATA = (bool, int, float, complex, list, tuple, range, str, type(None))
"""NumPy converts these number by number, and refuses one that the dtype cannot hold."""


@contextmanager
def conversion_errors(dtype: np.dtype) -> Iterator[None]:
    """Turns NumPy's refusal to convert values to this dtype into Sparsa's error of the same kind."""
    try:
        yield
    except SparsaError:
        raise
    except (OverflowError, TypeError, ValueError) as error:
        own = {OverflowError: ScalarOverflowError, TypeError: OperandTypeError}.get(type(error), ArgumentError)
        raise own(f"the values cannot be stored in an array of dtype {dtype}: {error}") from None


def assigned(values: ArrayLike, dtype: np.dtype, by_lists: bool) -> Result:
    """The values as `x[key] = values` stores them. Without index arrays, NumPy checks its own scalars too."""
    is_checked = isinstance(values, Traced) and not values.ndim and dtype.kind in "iu"
    if type(values) in _PYTHON_DATA or (is_checked and not np.can_cast(values.dtype, dtype)):
        values = known(values)
    with conversion_errors(dtype):
        if type(values) in _PYTHON_DATA:
            return np.asarray(values, dtype)
        if isinstance(values, np.generic) and not by_lists:
            cell = np.empty(1, dtype)
            cell[:] = values
            return cell.reshape(())
        return _cast(values if type(values) is np.ndarray else as_operand(values), dtype)


def _cast(values: Operand, dtype: np.dtype) -> Result:
    if isinstance(values, np.ndarray):
        return values.astype(dtype, copy=False)
    if values.dtype.kind == "c" and dtype.kind not in "bc":
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=4)
    return astype(values, dtype, copy=False)


def addends(values: ArrayLike, dtype: np.dtype) -> Result:
    """The values to add to an array of this dtype.

    As with `+=`, Python's integers must fit it, and neither fractions nor imaginary parts are dropped.
    As with `numpy.add.at`, an array of any integers can be added to any other, and wraps around.
    """
    if type(values) in _PYTHON_DATA:
        values = known(values)
        with conversion_errors(dtype):
            is_whole = dtype.kind in "iu" and all(isinstance(x, Integral) for x in np.asarray(values, object).flat)
            is_weak = dtype.kind not in "biu" and type(values) in (int, float)
            values = np.asarray(values, dtype if is_whole or is_weak else None)
    values = as_operand(values)
    if dtype.kind in "iu" and values.dtype.kind in "biu":
        return _cast(values, dtype)
    if _generality(values.dtype) > _generality(dtype):
        raise OperandTypeError(
            f"values of dtype {values.dtype} cannot be added to an array of dtype {dtype}; use astype on one of them"
        )
    return values


def _generality(dtype: np.dtype) -> int:
    return 0 if dtype.kind in "biu" else 2 if dtype.kind == "c" else 1

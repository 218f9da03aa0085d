"""Elementwise operations, with NumPy's broadcasting and dtypes."""

from __future__ import annotations

from typing import Any

import numpy as np

from sparsa.array.execution import Operand, Operation, as_operand, evaluate
from sparsa.array.indexed import describe_indexed
from sparsa.array.kind import checked_dtype
from sparsa.array.program import apply, cast, operand
from sparsa.errors import OperandTypeError


def _describe(name: str, *operands: Operand) -> Operation:
    try:
        *inputs, dtype = getattr(np, name).resolve_dtypes((*(array.dtype for array in operands), None))
    except TypeError as error:
        raise OperandTypeError(str(error)) from None
    arguments = [cast(operand(number, array.dtype), inputs[number]) for number, array in enumerate(operands)]
    labels, result = [range(-array.ndim, 0) for array in operands], range(-max(x.ndim for x in operands), 0)
    return describe_indexed(
        operands, labels, result, apply(name, *arguments), checked_dtype(dtype), unites=name != "multiply"
    )


def elementwise(name: str, *values: Any) -> Any:
    """Applies the ufunc of this name. A Python number takes the dtype of the arrays beside it."""
    operands = [value if type(value) in (int, float, complex) else as_operand(value) for value in values]
    for number, value in enumerate(operands):
        if isinstance(value, int | float | complex):
            arrays = [array.dtype for array in operands if not isinstance(array, int | float | complex)]
            operands[number] = np.asarray(value, np.result_type(*arrays, value))
    return evaluate(_describe, name, *operands)

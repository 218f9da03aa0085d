"""A computation on arrays as plain, hashable data: the key of the kernel cache.

An expression is a tuple: the name of a row in `scalar_ir.OPS`, its dtype, and its arguments. Those
are expressions, except in `("operand", dtype, number)`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from sparsa.array.kind import Kind

Expression = tuple[Any, ...]
Subscripts = tuple[int | None, ...]
"""For each dimension its loop, or None for a dimension of size 1 that is always at 0."""


class Step(NamedTuple):
    """One loop nest. Arrays are numbered: the program's inputs, and then the results of its steps."""

    operands: tuple[int, ...]
    subscripts: tuple[Subscripts, ...]
    """One for each operand, and last the result's. Loops that the result lacks are summed."""
    body: Expression
    result: Kind


class Program(NamedTuple):
    """Its result is that of the last step."""

    inputs: tuple[Kind, ...]
    steps: tuple[Step, ...]
    whole_blocks: bool
    """Every block size divides its extent."""
    narrow: bool
    """Every extent fits 32-bit coordinates."""


def operand(number: int, dtype: np.dtype) -> Expression:
    return ("operand", dtype, number)


def cast(expression: Expression, dtype: np.dtype) -> Expression:
    return expression if expression[1] == dtype else ("cast", dtype, expression)


def apply(name: str, *arguments: Expression) -> Expression:
    """An op whose result has the dtype of its first argument."""
    return (name, arguments[0][1], *arguments)

"""Runs operations: from a description to a kernel, remembered so that a repeat costs one lookup."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from sparsa.array.kind import INT32_LIMIT, SMALLEST_HYPERSPARSE_EXTENT, Kind, checked_dtype, kind_of
from sparsa.array.program import Expression, Program, Step, Subscripts, cast, operand
from sparsa.array.stored_array import StoredArray, make_array
from sparsa.configuration import Options
from sparsa.driver.kernels import load_kernels
from sparsa.errors import OperandTypeError, ShapeError, WidthError
from sparsa.formats.encoding import Encoding

Operand = StoredArray | np.ndarray
Runner = Callable[..., Any]
"""Takes the operands' fields and gives the finished result."""

MOST_KERNELS_IN_MEMORY = 2048


@dataclass(frozen=True)
class Operation:
    """One loop nest over all the operands, checked against their shapes."""

    subscripts: tuple[Subscripts, ...]
    body: Expression
    dtype: np.dtype
    """Of the result. The body's own dtype is the one that sums are kept in."""
    shape: tuple[int, ...]
    encoding: Encoding | None
    """Of the result, with the widths to try first."""
    fixed: Encoding | None = None
    """The format as the caller gave it; its widths, if it has any, may not grow."""


Describe = Callable[..., Operation]
"""Takes hashable parameters and then the operands. Raises if their shapes do not agree."""

_repeats: dict[tuple[Hashable, ...], Runner] = {}


def as_operand(value: Any) -> Operand:
    if isinstance(value, StoredArray):
        return value
    if isinstance(value, np.ma.MaskedArray):
        raise OperandTypeError("a masked array is ambiguous here; pass its .filled(...)")
    array = np.asarray(value)
    return array.astype(checked_dtype(array.dtype), copy=False)


def operand_kind(array: Operand) -> Kind:
    return array._kind if isinstance(array, StoredArray) else kind_of(None, checked_dtype(array.dtype), array.ndim)


def evaluate(describe: Describe, parameters: Hashable, *operands: Any) -> Any:
    """`operands` must come from `as_operand`."""
    key, fields = (describe, parameters), ()
    for array in operands:
        if type(array) is np.ndarray:
            key += (array.dtype, array.ndim)
            fields += (array,)
        else:
            key += (array._kind,)
            fields += array._fields
    runner = _repeats.get(key)
    if runner is not None:
        try:
            return runner(*fields)
        except (ShapeError, WidthError):
            pass  # A fresh description broadcasts, widens or names the sizes.
    operation = describe(parameters, *operands)
    result, runner = _run_widening(operation, operands, fields)
    # A kernel checks the sizes that it loops over, but not that a broadcast one is 1.
    if key not in _repeats and not any(None in subscripts for subscripts in operation.subscripts[:-1]):
        if len(_repeats) >= MOST_KERNELS_IN_MEMORY:
            _repeats.clear()
        _repeats[key] = runner
    return result


def _run_widening(operation: Operation, operands: Sequence[Operand], fields: Sequence[Any]) -> tuple[Any, Runner]:
    while True:
        runner = _runner(_program(operation, operands))
        try:
            return runner(*fields), runner
        except WidthError:
            wider = _widened(operation)
            if wider == operation.encoding:
                raise
            operation = replace(operation, encoding=wider)


def _widened(operation: Operation) -> Encoding | None:
    encoding, fixed = operation.encoding, operation.fixed
    if encoding is None:
        return None
    width = 32 if min(encoding.pos_width, encoding.crd_width) < 32 and fixed is None else 64
    pos_width = (fixed and fixed.pos_width) or max(width, encoding.pos_width)
    return encoding.with_widths(pos_width, (fixed and fixed.crd_width) or max(encoding.crd_width, 32))


def _program(operation: Operation, operands: Sequence[Operand]) -> Program:
    inputs, encoding, rank = tuple(map(operand_kind, operands)), operation.encoding, len(operation.shape)
    summed = operation.body[1]
    steps = [Step(tuple(range(len(inputs))), operation.subscripts, operation.body, kind_of(encoding, summed, rank))]
    if summed != operation.dtype:
        loops, rounded = tuple(range(rank)), cast(operand(0, summed), operation.dtype)
        steps.append(Step((len(inputs),), (loops, loops), rounded, kind_of(encoding, operation.dtype, rank)))
    whole_blocks = not any(kind.is_ragged for kind in (*inputs, kind_of(encoding, summed, operation.shape)))
    narrow = all(size <= INT32_LIMIT for array in operands for size in array.shape)
    return Program(inputs, tuple(steps), whole_blocks, narrow)


@lru_cache(maxsize=MOST_KERNELS_IN_MEMORY)
def _runner(program: Program) -> Runner:
    def source() -> Any:
        from sparsa.array.program_ir import build

        return build(program)

    (kernel,) = load_kernels(repr(program), source, Options()).values()
    usual = program.steps[-1].result
    encoding, dtype, rank = usual.encoding, usual.dtype, usual.ndim
    if encoding is None:
        return kernel if rank else lambda *fields: kernel(*fields)[()]
    is_blocked = encoding.is_blocked

    def run(*arguments: Any) -> Any:
        fields = kernel(*arguments) if rank else (kernel(*arguments),)
        shape = fields[:rank]
        is_usual = rank and not is_blocked and max(shape) <= SMALLEST_HYPERSPARSE_EXTENT
        return make_array(usual if is_usual else kind_of(encoding, dtype, shape, len(fields[-1])), fields)

    return run

"""Runs a program a step at a time, and checks each step against NumPy's answer for that step's real operands."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from support import stores_only_entries

import sparsa as sa
from array_programs.program import namespace
from array_programs.snapshots import (
    Mismatch,
    builtin_kinds,
    largest_finite,
    require_close,
    require_same_cells,
    snapshot,
    tolerance_of,
)


@dataclass
class Run:
    """What a call of the program gave."""

    arguments: dict[str, Any]
    results: tuple = ()
    error: Exception | None = None
    may_be_refused: bool = False
    """Whether jit may raise a TypeError."""
    floats: list = field(default_factory=list)
    """Every floating-point value that a step gave."""


def _widened(operand, dtype):
    values = operand.values
    is_number = isinstance(values, np.ndarray | np.generic) and values.dtype.kind in "fc"
    return replace(operand, values=values.astype(np.result_type(values, dtype))) if is_number else operand


def _expected(step, operands):
    """The right value, and the error that the rounding of a sum allows."""
    expected = np.asarray(step.model(*operands))
    if not step.accumulates or expected.dtype.kind not in "fc":
        return expected, 0
    # NumPy's own sums drift in narrow types.
    wide = [_widened(operand, np.float64) for operand in operands]
    arrays = [x for x in wide if isinstance(x.values, np.ndarray | np.generic) and x.values.dtype.kind in "fc"]
    sizes = [replace(x, values=abs(x.values)) if any(x is y for y in arrays) else x for x in wide]
    terms = np.nan_to_num(abs(np.asarray(step.model(*sizes))), posinf=0)
    slack = tolerance_of(expected.dtype) * (terms + max((largest_finite(x.values) for x in arrays), default=0))
    return np.asarray(step.model(*wide)).astype(expected.dtype), slack


def _check_error(step, operands, error):
    try:
        step.model(*operands)
    except Exception as expected:
        if not builtin_kinds(expected):
            raise
        if not builtin_kinds(expected) & builtin_kinds(error):
            raise Mismatch("another error", f"{error!r}, expected {expected!r}") from None
        if any(x.is_sparse for x in operands) and not isinstance(error, sa.SparsaError) and not step.writes:
            raise Mismatch("not a SparsaError", repr(error)) from None
    else:
        raise Mismatch(f"raises {type(error).__name__}", str(error))


def _check_value(step, operands, value):
    try:
        expected, slack = _expected(step, operands)
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        raise Mismatch("no error", f"NumPy raises {error!r}") from None
    result = snapshot(value)
    require_close(result.values, expected, slack)
    if step.pattern and result.is_sparse and value.ndim and (cells := step.pattern(result, *operands)) is not None:
        cells = np.broadcast_to(cells, value.shape)
        is_wrong = cells != result.stored if stores_only_entries(value) else cells & ~result.stored
        require_same_cells("pattern", result.stored, cells, is_wrong)
    return result


def buffers_of(value):
    if isinstance(value, sa.SparseArray):
        return value._buffers
    return (value,) if isinstance(value, np.ndarray) else ()


def contents(value):
    return [buffer.tobytes() for buffer in buffers_of(value)]


def _aliases(scope, name):
    """The names of the ndarrays that a write to this one may reach, its own among them."""
    arrays = {key: value for key, value in scope.items() if isinstance(value, np.ndarray)}
    if name not in arrays:
        return set()
    owners = {key: id(array if array.base is None else array.base) for key, array in arrays.items()}
    return {key for key in arrays if owners[key] == owners[name] or np.may_share_memory(arrays[key], arrays[name])}


def _run_step(step, scope, run):
    operands = [snapshot(eval(operand, scope)) for operand in step.operands]
    written = _aliases(scope, step.target) if step.writes else set()
    run.may_be_refused |= step.is_refused_by_jit
    others = [(name, value, contents(value)) for name, value in scope.items() if name not in written]
    try:
        exec(step.code, scope)
    except Exception as error:
        _check_error(step, operands, error)
        run.error = error
    else:
        values = np.asarray(_check_value(step, operands, scope[step.target]).values)
        run.floats += [values] if values.dtype.kind in "fc" else []
    for name, value, before in others:
        if contents(value) != before:
            raise Mismatch("changes another array", name)


def check_eager(program, call):
    run = Run(program.arguments(call))
    scope = namespace() | run.arguments
    for step in program.steps:
        try:
            _run_step(step, scope, run)
        except Mismatch as mismatch:
            raise Mismatch(f"eager {step.family}: {mismatch.kind}", f"{step.code}: {mismatch.detail}") from None
        if run.error:
            return run
    run.results = tuple(scope[name] for name in program.results)
    return run

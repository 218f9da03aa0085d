"""Checks that a jitted program behaves as it did undecorated."""

import itertools

import numpy as np

import sparsa as sa
from array_programs.eager_oracle import Run, buffers_of, contents
from array_programs.snapshots import (
    Mismatch,
    builtin_kinds,
    largest_finite,
    require_close,
    require_equal,
    require_same_cells,
    snapshot,
    tolerance_of,
)


def _slack(program, eager):
    """What the rounding of the steps can add up to."""
    if program.is_exact or not eager.floats:
        return 0
    tolerance = max(tolerance_of(values.dtype) for values in eager.floats)
    return len(program.steps) * tolerance * max(map(largest_finite, eager.floats))


def _check_value(jitted, eager, slack):
    require_equal("type", type(jitted), type(eager))
    actual, expected = snapshot(jitted), snapshot(eager)
    require_close(actual.values, expected.values, slack)
    # A read-only view whose base nobody holds is computed by itself, into memory of its own.
    require_equal("writeable", actual.is_writeable, expected.is_writeable or actual.is_writeable)
    if expected.is_sparse:
        require_equal("format", actual.format, expected.format)
        require_close(actual.fill, expected.fill, slack, "fill")
        require_same_cells("pattern", actual.stored, expected.stored, actual.stored != expected.stored)


def _sharing(left, right):
    """Sparse arrays never change, so what two of them share does not show."""
    if not isinstance(left, np.ndarray) and not isinstance(right, np.ndarray):
        return "nothing"
    if left is right:
        return "one object"
    pairs = itertools.product(buffers_of(left), buffers_of(right))
    return "memory" if any(np.shares_memory(*pair) for pair in pairs) else "nothing"


def _check_sharing(names, jitted, eager):
    for one, other in itertools.combinations(range(len(names)), 2):
        actual, expected = (_sharing(values[one], values[other]) for values in (jitted, eager))
        if actual != expected:
            raise Mismatch(f"shares {actual}, expected {expected}", f"{names[one]} and {names[other]}")


def _check_errors(jitted, eager):
    if jitted is None:
        raise Mismatch("no error", f"undecorated, it raises {eager!r}")
    if eager is None:
        raise Mismatch(f"raises {type(jitted).__name__}", str(jitted))
    if not builtin_kinds(jitted) & builtin_kinds(eager):
        raise Mismatch("another error", f"{jitted!r}, expected {eager!r}")


def _compare(program, jitted, eager):
    slack = _slack(program, eager)
    if jitted.error or eager.error:
        _check_errors(jitted.error, eager.error)
    for name, actual, expected in zip(program.results, jitted.results, eager.results):
        try:
            _check_value(actual, expected, slack)
        except Mismatch as mismatch:
            raise Mismatch(mismatch.kind, f"{name}: {mismatch.detail}") from None
    for name, argument in jitted.arguments.items():
        if isinstance(argument, np.ndarray):
            kind = "argument after an error" if eager.error else "argument after the call"
            require_close(argument, eager.arguments[name], slack, kind)
    if not eager.error:
        values = ([*run.results, *run.arguments.values()] for run in (jitted, eager))
        _check_sharing([*program.results, *program.inputs], *values)


def check_jit(program, function, call, eager):
    """Gives whether the call was compared, which it is unless jit refused it by right."""
    run = Run(program.arguments(call))
    sparse = {name: contents(x) for name, x in run.arguments.items() if isinstance(x, sa.SparseArray)}
    try:
        run.results = function(*run.arguments.values())
    except Exception as error:
        run.error = error
    if eager.may_be_refused and isinstance(run.error, TypeError) and isinstance(run.error, sa.SparsaError):
        return False
    try:
        _compare(program, run, eager)
        for name, before in sparse.items():
            if contents(run.arguments[name]) != before:
                raise Mismatch("changes a sparse argument", name)
    except Mismatch as mismatch:
        raise Mismatch(f"jit: {mismatch.kind}", mismatch.detail) from None
    return True

"""Checks one program, and reduces a failure to a short script."""

import traceback
import warnings
from typing import NamedTuple

import sparsa as sa
from array_programs.eager_oracle import check_eager
from array_programs.jit_oracle import check_jit
from array_programs.program import CALLS
from array_programs.snapshots import Mismatch
from sparsa.compiler.loading import caller


class Verdict(NamedTuple):
    kind: str
    """How the program ended, or how it failed."""
    failure: str | None = None


def _verdict(program, calls):
    sa.set_num_threads(program.threads)
    function, leaks, kind = sa.jit(program.function()), caller().leaks, "compared"
    try:
        with sa.options(**program.options), warnings.catch_warnings(action="ignore"):
            for call in calls:
                eager = check_eager(program, call)
                if not check_jit(program, function, call, eager):
                    kind = "refused by jit"
                elif eager.error:
                    kind = "raised as NumPy does"
    except Mismatch as mismatch:
        return Verdict(mismatch.kind, mismatch.detail)
    except Exception as error:
        return Verdict(f"{type(error).__name__} outside a step", traceback.format_exc(limit=-3))
    return Verdict(kind) if caller().leaks == leaks else Verdict("leak", "buffers were left behind")


def _reduced(program, verdict):
    """The smallest program and the fewest calls that are found to fail in the same way, and their verdict."""
    calls = next(x for x in (CALLS[:1], CALLS[1:], CALLS) if x == CALLS or _verdict(program, x).kind == verdict.kind)
    while True:
        for smaller in program.simplifications():
            if (own := _verdict(smaller, calls)).kind == verdict.kind:
                program, verdict = smaller, own
                break
        else:
            return program, calls, verdict


def check_program(program, setup=""):
    """`setup` is source that repeats how this process was steered."""
    verdict = _verdict(program, CALLS)
    if verdict.failure is None:
        return verdict
    program, calls, verdict = _reduced(program, verdict)
    comment = verdict.failure.strip().replace("\n", "\n# ")
    return Verdict(verdict.kind, f"# {comment}\n{program.script(calls, setup)}\n")

"""`SPARSA_DEBUG`: prints the stages of a compilation to standard error, and verifies the IR between passes."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING, Concatenate

from sparsa.errors import ArgumentError, CompileError

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp


class Detail(IntEnum):
    """The least `SPARSA_DEBUG` that shows each thing."""

    GRAPH = 1
    PLANS = 2
    IR = 3
    LLVM = 4
    ASSEMBLY = 5
    TIMINGS = 6
    LIBRARIES = 7


def level() -> int:
    """The number in `SPARSA_DEBUG`, up to the highest level, or 0."""
    text = os.environ.get("SPARSA_DEBUG") or "0"
    if not text.isdecimal():
        raise ArgumentError(f"SPARSA_DEBUG must be a whole number, not {text!r}")
    return int(min(float(text), max(Detail)))  # `int` refuses thousands of digits.


def show(detail: Detail, title: str, text: Callable[[], str]) -> None:
    """Prints one section, if the level asks for it. Only then is `text` called."""
    if level() >= detail:
        print(f"// -----// {title} //----- //\n{text().rstrip()}\n", file=sys.stderr, flush=True)


@contextmanager
def timed(name: str) -> Iterator[None]:
    """Shows how long its block takes."""
    start = time.perf_counter()
    yield
    milliseconds = 1000 * (time.perf_counter() - start)
    if level() >= Detail.TIMINGS:
        print(f"// time of {name}: {milliseconds:.2f} ms", file=sys.stderr, flush=True)


def inspect(module: ModuleOp, moment: str, detail: Detail = Detail.IR) -> None:
    """At any level above 0, verifies the module. Shows it first, so that a faulty one can be read."""
    if not level():
        return
    from sparsa.ir.syntax import to_text
    from sparsa.ir.verify import verify

    show(detail, f"IR {moment}", lambda: to_text(module))
    try:
        verify(module)
    except CompileError as error:
        raise CompileError(f"the IR {moment} is invalid: {error}") from None


def run_pass[**Arguments, Returned](
    apply: Callable[Concatenate[ModuleOp, Arguments], Returned],
    module: ModuleOp,
    *arguments: Arguments.args,
    **named: Arguments.kwargs,
) -> Returned:
    """Applies a pass that changes `module` in place, and times and inspects it under the function's name."""
    with timed(apply.__name__):
        returned = apply(module, *arguments, **named)
    inspect(module, f"after {apply.__name__}")
    return returned

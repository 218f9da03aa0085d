"""Polls for Ctrl-C. A loop polls unless its emitter has marked it, or its constant bounds show that it is short."""

import math
from enum import Enum, auto

from xdsl.ir import Operation

from sparsa.backend.writer import FunctionWriter, ModuleWriter
from sparsa.ir.attributes import constant_of
from sparsa.ir.control_flow import MOST_UNPOLLED_STEPS, NO_POLL
from sparsa.runtime.abi import Context

RARELY = '!prof !{!"branch_weights", i32 1, i32 100000}'
_UNBOUNDED = ("scf.while", "scf.parallel", "func.call", "memref.copy", "memref.alloc", "memref.realloc", "linalg.fill")


class Polling(Enum):
    NEVER = auto()
    EACH_STRIP = auto()
    EACH_ITERATION = auto()


def polling_of(loop: Operation) -> Polling:
    """How often a loop polls. A `for` with a short body does so only between strips of many iterations."""
    if NO_POLL in loop.attributes or _is_native(loop) or _steps(loop) <= MOST_UNPOLLED_STEPS:
        return Polling.NEVER
    is_quick = loop.name == "scf.for" and _steps_within(loop) <= MOST_UNPOLLED_STEPS
    return Polling.EACH_STRIP if is_quick else Polling.EACH_ITERATION


def _is_native(op: Operation | None) -> bool:
    """Whether the op lies in a function that has no context, and so no alarm."""
    return op is not None and ("sparsa.native" in op.attributes or _is_native(op.parent_op()))


def _steps(op: Operation) -> float:
    """How often the deepest body within an op runs, as far as constants tell."""
    if op.name != "scf.for":
        return math.inf if op.name in _UNBOUNDED else _steps_within(op)
    start, end, step = map(constant_of, op.operands[:3])
    if start is None or end is None or not step:
        return math.inf
    return max((end - start) // step, 1) * _steps_within(op)


def _steps_within(op: Operation) -> float:
    blocks = (block for region in op.regions for block in region.blocks)
    return max((_steps(child) for block in blocks for child in block.ops), default=1)


def _poller(module: ModuleWriter) -> str:
    """A function that polls, and says whether to go on. It saves the integer registers, so that no loop has to.

    `preserve_allcc` would save the vector registers too, and then lose their upper halves to `vzeroupper`.
    """
    if "@poll" not in module.definitions:
        w = FunctionWriter(module)
        w.call_with_context("sparsa.core.poll", [], [])
        w.do("ret i1 true")
        w.define("@poll", "i1", [("i64", "%context")], "internal preserve_mostcc")
        module.definitions["@poll"] = module.definitions["@poll"].replace(" #0 ", " cold noinline #0 ", 1)
    return "@poll"


def poll(w: FunctionWriter) -> None:
    """Polls with one load, and calls the runtime only if the alarm rings."""
    loads_alarm = [
        "  %words = inttoptr i64 %context to ptr",
        f"  %word = getelementptr i64, ptr %words, i64 {Context.ALARM}",
        "  %alarm = load ptr, ptr %word",
    ]
    if loads_alarm[0] not in w.prologue:
        w.prologue += loads_alarm
    rings = w.emit(f"icmp ne i64 {w.emit('load volatile i64, ptr %alarm')}, 0")
    answer, after = w.fresh("answer"), w.fresh("calm")
    w.do(f"br i1 {rings}, label %{answer}, label %{after}, {RARELY}")
    w.start(answer)
    w.leave_unless(w.emit(f"call preserve_mostcc i1 {_poller(w.module)}(i64 %context)"))
    w.do(f"br label %{after}")
    w.start(after)

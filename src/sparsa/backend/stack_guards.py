"""Keeps generated code within its thread's stack.

An entry tells `sparsa.core.run` the most stack that it can take, and is run where there is that much. Recursion has
a fixed allowance, and a recursive function fails once that is spent.
"""

from xdsl.ir import Operation

from sparsa.backend.writer import OWN_PREFIX, FunctionWriter, ModuleWriter, StackGuard
from sparsa.ir.attributes import located, text_of

MOST_RECURSION_BYTES = 4 << 20
"""What recursion may take: half of the stack that a thread usually has."""

_LIBRARY_BYTES = 64 << 10
"""For the runtime libraries, the C library and the frame of a signal."""
_PYTHON_BYTES = 1 << 20
"""For Python's signal handlers and file readers, which may run at the bottom of a recursion."""


def check_recursion(w: FunctionWriter, function: Operation) -> None:
    """Fails a recursion that is too deep, measured from the context or, on another thread, from its stack's top."""
    here = w.emit(f"ptrtoint ptr {w.stack_slot('i8')} to i64")

    def is_near(base: str) -> str:
        return w.emit(f"icmp ult i64 {w.emit(f'sub i64 {base}, {here}')}, {MOST_RECURSION_BYTES}")

    far, checked = w.fresh("far"), w.fresh("checked")
    w.do(f'br i1 {is_near("%context")}, label %{checked}, label %{far}, !prof !{{!"branch_weights", i32 2000, i32 1}}')
    w.start(far)
    (top,) = w.call(w.module.symbol("sparsa.core.stack_top"), ["i64"], [])
    message = located(function, f"'@{text_of(function, 'sym_name')}' recurs too deeply")
    w.leave_unless(is_near(top), f"ExecutionError:{message}")
    w.do(f"br label %{checked}")
    w.start(checked)
    w.module.recursive.add(w.module.symbol(text_of(function, "sym_name")))


def may_outgrow_worker(task: FunctionWriter, symbol: str) -> bool:
    """Whether a task needs a guard. Functions that it calls may not be written yet, so any of the program's counts."""
    calls_program = any(callee.lstrip('@"').startswith(OWN_PREFIX) for callee in task.callees)
    return calls_program or task.module.frames[symbol].bytes > MOST_RECURSION_BYTES


def define_stack_guards(module: ModuleWriter) -> None:
    """Defines the guards. This comes last, when the frames of all functions are known."""
    for guard in module.stack_guards:
        w, words = FunctionWriter(module), [("i64", name) for name in ("%context", "%first", "%second")]
        body = w.emit(f"ptrtoint ptr {guard.body} to i64")
        w.call(module.symbol("sparsa.core.run"), [], [("i64", body), *words, ("i64", str(_most_bytes(module, guard)))])
        w.do("ret void")
        w.define(guard.symbol, "void", words, guard.linkage, is_setup=True)


def _most_bytes(module: ModuleWriter, guard: StackGuard) -> int:
    reached, pending = set[str](), [guard.body]
    while pending:
        if (symbol := pending.pop()) in module.frames and symbol not in reached:
            reached.add(symbol)
            pending += module.frames[symbol].callees
    recursion = MOST_RECURSION_BYTES + _PYTHON_BYTES if reached & module.recursive else 0
    return sum(module.frames[symbol].bytes for symbol in reached) + recursion + _LIBRARY_BYTES

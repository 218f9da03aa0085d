"""Which of a program's functions call which."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from sparsa.ir.attributes import text_of


def functions_of(module: ModuleOp) -> dict[str, Operation]:
    """The module's functions by name, declared or defined."""
    return {text_of(op, "sym_name"): op for op in module.ops if op.name == "func.func"}


def callees(function: Operation) -> list[str]:
    """The name in each of its calls."""
    return [text_of(op, "callee") for op in function.walk() if op.name == "func.call"]


def reachable(functions: Mapping[str, Operation], roots: Iterable[str]) -> dict[str, Operation]:
    """The `roots` and all that they call."""
    found, waiting = {}, list(roots)
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = functions[name]
            waiting += callees(found[name])
    return found


def recursive(functions: Mapping[str, Operation]) -> set[str]:
    """The functions from which calls may go on without end."""
    sorter, remaining = TopologicalSorter({name: callees(op) for name, op in functions.items()}), set(functions)
    with suppress(CycleError):
        sorter.prepare()
    while finite := sorter.get_ready():
        sorter.done(*finite)
        remaining.difference_update(finite)
    return remaining

"""`--inline`: puts a function's body in place of each call of it."""

from collections.abc import Sequence
from graphlib import TopologicalSorter

from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import Operation

from sparsa.compiler.passes.rewriting import inline, rewrite, values_of
from sparsa.ir.attributes import text_of
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value
from sparsa.mlir.call_graph import callees, functions_of, reachable


def inline_calls(module: ModuleOp, threshold: int | None = None) -> None:
    """Inlines callees before their callers, and then removes the private functions that nothing names.

    A callee stays if it has more than `threshold` percent of its caller's ops. Unlike in MLIR, so does one with
    several blocks, and one that allocates on the stack, which its caller's loops would exhaust.
    """
    for scope in [op for op in module.walk() if isinstance(op, ModuleOp)]:
        functions = functions_of(scope)
        chosen = {
            name: op
            for name, op in functions.items()
            if _can_inline(op) and name not in reachable(functions, callees(op))
        }
        needs = {name: [x for x in callees(op) if x in chosen] for name, op in functions.items()}
        for name in TopologicalSorter(needs).static_order():
            limit = None if threshold is None else _size(functions[name]) * threshold / 100
            _inline_into(
                functions[name], {x: chosen[x] for x in needs[name] if limit is None or _size(chosen[x]) <= limit}
            )
    remove_unused_symbols(module)


def _can_inline(function: Operation) -> bool:
    is_plain = len(function.regions[0].blocks) == 1 and "no_inline" not in function.properties
    return is_plain and all(op.name != "memref.alloca" for op in function.walk())


def _size(function: Operation) -> int:
    return sum(1 for _ in function.walk())


def _inline_into(caller: Operation, chosen: dict[str, Operation]) -> None:
    def body(b: Builder, call: Operation) -> Sequence[Value] | None:
        callee = chosen.get(text_of(call, "callee"))
        if callee is None or "no_inline" in call.properties:
            return None
        block = callee.regions[0].clone().block
        results = inline(b, block, values_of(b, call.operands))
        block.drop_all_references()
        return results

    rewrite(caller, {"func.call": body})


def remove_unused_symbols(module: ModuleOp) -> None:
    """`--symbol-dce`: erases the private functions and globals that nothing else leads to."""
    for scope in [op for op in module.walk() if isinstance(op, ModuleOp)]:
        unused = {text_of(op, "sym_name"): op for op in scope.ops if _is_hidden(op)}
        waiting = [op for op in scope.ops if not _is_hidden(op)]
        while waiting:
            marks = (x for op in waiting.pop().walk() for x in (op.properties | op.attributes).values())
            names = {x.root_reference.data for x in marks if isinstance(x, SymbolRefAttr)}
            waiting += [unused.pop(name) for name in names if name in unused]
        for op in unused.values():
            scope.body.block.erase_op(op)


def _is_hidden(op: Operation) -> bool:
    return text_of(op, "sym_visibility") == "private"

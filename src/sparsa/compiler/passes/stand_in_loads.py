"""Finds the loads that stand in for a branch, and guards them where buffers have no room to spare.

    x = a[select(is_there, p, 0)]    =>    x = a[select(is_there, p, 0)] if len(a) > 0 else 0

Under Sparsa's runtime the first element of an empty buffer can be read, as `Storage` promises.
"""

from collections.abc import Collection

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from sparsa.compiler.passes.rewriting import building_before, replace, values_of
from sparsa.ir import types
from sparsa.ir.attributes import constant_of, producer
from sparsa.ir.value import Value

_SCALINGS = ("arith.addi", "arith.muli", "arith.divui", "arith.remui", "arith.shrui", "arith.shli", "arith.andi")


def is_stand_in(op: Operation) -> bool:
    """Whether the op may load the first element of a buffer only because there is nothing to load."""
    is_load = op.name == "memref.load" and types.shape_of(op.operands[0].type) == (None,)
    return is_load and op.results[0].type.name != "memref" and _falls_back_to_zero(op.operands[1])


def _falls_back_to_zero(index: SSAValue, depth: int = 4) -> bool:
    if select := producer(index, "arith.select"):
        return constant_of(select.operands[2]) == 0
    scaling = producer(index, *_SCALINGS) if depth else None
    return scaling is not None and any(_falls_back_to_zero(x, depth - 1) for x in scaling.operands)


def guard_stand_in_loads(module: ModuleOp, written: Collection[Operation]) -> None:
    """Skips each where its buffer is empty, except those that the user has `written`."""
    for op in [op for op in module.walk() if is_stand_in(op) and op not in written and not _is_guarded(op)]:
        with building_before(op) as b:
            results = _load_unless_empty(*values_of(b, op.operands))
        replace(op, results)


def _load_unless_empty(buffer: Value, index: Value) -> list[Value]:
    b = buffer.b
    return b.choose(buffer.length > 0, lambda: [buffer[index]], lambda: [b.constant(0, buffer.element_type)])


def _is_guarded(load: Operation) -> bool:
    branch = load.parent_op()
    test = producer(branch.operands[0], "arith.cmpi") if branch is not None and branch.name == "scf.if" else None
    lengths = (producer(x, "memref.dim") for x in (test.operands if test else ()))
    return load.prev_op is None and any(x and x.operands[0] is load.operands[0] for x in lengths)

"""Turns updates in place into a chain of values, through the loops and branches around them.

lex_insert %t, ...;  load %t    =>    %u = tensor.insert ... into %t;  load %u
"""

from collections.abc import Collection, Sequence

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from sparsa.ir.attributes import error_at, operand_groups, terminator, text_of
from sparsa.ir.registry import op_class

_LOOPS = ("scf.for", "scf.while")


def thread_updates(updates: Sequence[Operation]) -> None:
    """Chains the updates. Each is a `tensor.insert` or a `compress` whose result nothing uses yet."""
    while updates:
        # Threading one tensor rebuilds loops, whose results may be the next tensor.
        tensor = _target(updates[0])
        ops = [op for op in updates if _target(op) is tensor]
        updates = [op for op in updates if _target(op) is not tensor]
        home = tensor.owner if isinstance(tensor.owner, Block) else tensor.owner.parent
        assert home is not None
        around = {ancestor for op in ops for ancestor in _ancestors(op, home)}
        if not _thread(home, tensor, tensor, set(ops), around).uses and _comes_from_a_caller(tensor):
            raise error_at(ops[0], "callers would not see this update of an argument; return the tensor")


def _comes_from_a_caller(tensor: SSAValue) -> bool:
    function = tensor.owner.parent_op() if isinstance(tensor.owner, Block) else None
    if function is None or function.name != "func.func":
        return False
    calls = (op for op in function.get_toplevel_object().walk() if op.name == "func.call")
    return any(text_of(op, "callee") == text_of(function, "sym_name") for op in calls)


def _target(update: Operation) -> SSAValue:
    return operand_groups(update)["dest" if update.name == "tensor.insert" else "tensor"][0]


def _ancestors(update: Operation, home: Block) -> list[Operation]:
    ancestors, op = [], update
    while op.parent is not home:
        parent = op.parent_op()
        is_plain = parent and all(len(x.blocks) <= 1 and all(y.last_op for y in x.blocks) for x in parent.regions)
        if parent is None or parent.name not in (*_LOOPS, "scf.if") or not is_plain:
            raise error_at(update, "an update in place may lie only inside scf.for, scf.while and scf.if")
        ancestors.append(op := parent)
    return ancestors


def _thread(
    block: Block, tensor: SSAValue, current: SSAValue, updates: Collection[Operation], around: Collection[Operation]
) -> SSAValue:
    """Gives the value that `tensor` has at the end of the block."""
    for op in list(block.ops):
        for user in [op] if op in around else op.walk():
            if tensor in user.operands:
                user.set_operands([current if x is tensor else x for x in user.operands])
        if op in updates:
            current = op.results[0]
        elif op in around:
            for region in op.regions:
                if not region.blocks:
                    region.add_block(Block([op_class("scf.yield").create()]))
                inner = region.block
                start = inner.insert_arg(tensor.type, len(inner.args)) if op.name in _LOOPS else current
                end = _thread(inner, tensor, start, updates, around)
                terminator(inner).set_operands([*terminator(inner).operands, end])
            current = _with_another_result(op, current)
    return current


def _with_another_result(op: Operation, initial: SSAValue) -> SSAValue:
    wider = op.create(
        operands=[*op.operands, *[initial] * (op.name in _LOOPS)],
        result_types=[*op.result_types, initial.type],
        properties=op.properties,
        attributes=op.attributes,
        regions=[op.detach_region(region) for region in op.regions],
        location=op.location,
    )
    Rewriter.replace_op(op, wider, wider.results[:-1])
    return wider.results[-1]

"""Lowers functions of several blocks, and the `cf` ops between them."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import MemRefType, TensorType
from xdsl.ir import Block, Operation, Region, SSAValue

from sparsa.compiler.lowering.boundary import is_unranked
from sparsa.compiler.lowering.control import Slots
from sparsa.compiler.lowering.function import FunctionLowering, handles
from sparsa.compiler.lowering.values import Lowered
from sparsa.ir.attributes import attribute, operand_groups, terminator
from sparsa.ir.control_flow import segments
from sparsa.ir.registry import op_class
from sparsa.ir.value import Value


def _successors(block: Block) -> Sequence[Block]:
    return terminator(block).successors


def _reachable(entry: Block) -> list[Block]:
    """Breadth first, so that a block comes after those that dominate it."""
    found, seen = [entry], {entry}
    for block in found:
        for successor in _successors(block):
            if successor not in seen:
                found.append(successor)
                seen.add(successor)
    return found


def _edges(op: Operation) -> list[list[SSAValue]]:
    """What a branch passes to each successor."""
    if op.name == "cf.br":
        return [list(op.operands)]
    groups = operand_groups(op)
    if op.name == "cf.cond_br":
        return [list(groups["trueDestOperands"]), list(groups["falseDestOperands"])]
    rest = iter(groups["caseOperands"])
    cases = [[next(rest) for _ in range(count)] for count in attribute(op, "case_operand_segments").get_values()]
    return [list(groups["defaultOperands"]), *cases]


def _pass_live_values(blocks: Sequence[Block]) -> dict[Operation, list[list[SSAValue]]]:
    """Makes every tensor or memref that lives across a branch an argument, so that one block owns it at a time.

    Gives what each branch passes to each of its successors.
    """

    def is_foreign(value: SSAValue, block: Block) -> bool:
        holds_buffers = isinstance(value.type, TensorType | MemRefType) or is_unranked(value.type)
        return holds_buffers and not block.is_ancestor(value.owner)

    live = {
        block: dict.fromkeys(x for op in block.walk() for x in op.operands if is_foreign(x, block)) for block in blocks
    }
    while grown := [
        (block, x)
        for block in blocks
        for successor in _successors(block)
        for x in live[successor]
        if x not in live[block] and is_foreign(x, block)
    ]:
        for block, value in grown:
            live[block][value] = None
    edges = {}
    for block in blocks:
        renamed = {value: block.insert_arg(value.type, len(block.args)) for value in live[block]}
        for op in block.walk():
            op.set_operands([renamed.get(operand, operand) for operand in op.operands])
        if (branch := block.last_op) is not None and branch.successors:
            extra = [[renamed.get(value, value) for value in live[target]] for target in branch.successors]
            edges[branch] = [given + more for given, more in zip(_edges(branch), extra)]
    for branch, passed in edges.items():
        branch.set_operands([*branch.operands[: branch.name != "cf.br"], *(x for edge in passed for x in edge)])
    return edges


def lower_graph(lowering: FunctionLowering, function: Operation) -> Callable[[], None]:
    """Emits the entry block, and gives what adds the other blocks once the function exists."""
    b, blocks = lowering.b, _reachable(function.regions[0].blocks[0])
    edges = _pass_live_values(blocks)
    slots = {block: Slots(lowering, block.args) for block in blocks[1:]}
    targets = {block: Block(arg_types=slots[block].types) for block in blocks[1:]}
    entry, added, first = b.frames[0].block, [], Block()

    def jump(name: str, operands: Sequence[Value], successors: Sequence[Block]) -> None:
        properties = segments(1, 0, 0) if name == "cf.cond_br" else {}
        op = op_class(name).create(operands=[x.ssa for x in operands], successors=successors, properties=properties)
        b.frames[-1].block.add_op(op)

    def follow(op: Operation, target: Block, passed: Sequence[SSAValue], inherited: Sequence[SSAValue]) -> Block:
        """A block of its own for one edge, which releases what the edge does not pass on."""
        with b.inside(Block()) as frame:
            added.append(frame.block)
            lowering.owned.update(dict.fromkeys(inherited))
            values = [lowering.take_any(value, op, passed) for value in passed]
            lowering.drop(inherited)
            jump("cf.br", slots[target].flatten(values), [targets[target]])
        return frame.block

    def branch(op: Operation) -> None:
        inherited = lowering.inheritance()
        default, *others = [follow(op, target, passed, inherited) for target, passed in zip(op.successors, edges[op])]
        if op.name == "cf.cond_br":
            return jump(op.name, [lowering.scalar(op.operands[0])], [default, *others])
        for case, target in zip(attribute(op, "case_values").get_values() if others else (), others):
            with b.inside(Block()) as frame:
                added.append(frame.block)
                jump("cf.cond_br", [lowering.scalar(op.operands[0]).eq(case)], [target, default])
            default = frame.block
        jump("cf.br", [], [default])

    lowering.branch = branch
    for block in blocks:
        with b.inside(targets.get(block, first)) as frame:
            added.append(frame.block)
            if block in slots:
                slots[block].define([Value(b, argument) for argument in frame.block.args])
            results = lowering.lower_block(block)
            if not _successors(block):
                lowering.leave(results, function)

    def finish() -> None:
        defined, region = entry.parent_op(), entry.parent
        assert defined is not None and isinstance(region, Region) and entry.last_op is not None
        entry.erase_op(entry.last_op)
        jump("cf.br", [], [first])
        region.add_block(added)
        signature, outputs = attribute(defined, "function_type"), attribute(function, "function_type").outputs
        slots = zip(outputs, lowering.shared.passing_of(function).open_results)
        flat = [part for slot in slots for part in lowering.boundary(function).flat_types(*slot)]
        defined.properties["function_type"] = signature.from_lists(list(signature.inputs), flat)

    return finish


@handles("cf.br", "cf.cond_br", "cf.switch")
def _branch(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    lowering.branch(op)
    return []

"""What the uses of a value say about who must own it, and for how long."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr, MemRefType, ModuleOp, TensorType
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from sparsa.ir import types
from sparsa.ir.attributes import attribute, producer, terminator, text_of
from sparsa.ir.definition import Role
from sparsa.ir.effects import ops_with, role_of

RELEASE = "bufferization.dealloc_tensor"
"""Neither reads nor writes. References are counted, so it only says that a function owns its argument."""

_INHERITING = ("scf.if", "scf.index_switch", "affine.if", "scf.execute_region", "memref.alloca_scope")
_COPYING = ("tensor.extract_slice", "bufferization.alloc_tensor")
_INSERTIONS = ops_with(Role.INSERTS)
_MEMREF_VIEWS = frozenset(name for name in ops_with(Role.VIEWS) if name.startswith("memref."))
"""Ops whose result holds no reference, and keeps their source alive instead."""


def root(value: SSAValue) -> SSAValue:
    """The value that holds the reference which `value` relies on."""
    while isinstance(op := value.owner, Operation) and op.name in _MEMREF_VIEWS and isinstance(value.type, MemRefType):
        value = op.operands[0]
    return value


def used_by(op: Operation) -> Iterator[SSAValue]:
    """The roots of all whose buffers the op and its regions need, once for each use."""
    return (root(x) for nested in op.walk() if _needs_buffers(nested) for x in nested.operands)


def _needs_buffers(op: Operation) -> bool:
    """The sizes of a ranked dense tensor are values of their own."""
    if op.name == "tensor.dim" and isinstance(type := op.operands[0].type, TensorType):
        return types.encoding_of(type) is not None
    return op.name != RELEASE


def is_last_use(value: SSAValue, op: Operation) -> bool:
    """Whether the op can take the value's references over."""
    return sum(x is value for x in used_by(op)) == 1 and not _is_needed_after(value, op)


def is_needed_from(value: SSAValue, op: Operation) -> bool:
    """Whether the value still holds its references when the op runs."""
    return value in used_by(op) or _is_needed_after(value, op)


def _is_needed_after(value: SSAValue, op: Operation) -> bool:
    """An arm of a branch inherits what dies in the branch. The body of a loop only borrows."""
    block, outer, later = op.parent, op.parent_op(), op
    assert block is not None and outer is not None
    while (later := later.next_op) is not None:
        if value in used_by(later):
            return True
    home = value.owner if isinstance(value.owner, Block) else value.owner.parent
    reached = list(terminator(block).successors)
    for successor in reached:
        if successor is not home:
            if any(value in used_by(x) for x in successor.ops):
                return True
            reached += [x for x in terminator(successor).successors if x not in reached]
    if home is not None and home.parent is block.parent:
        return False
    return _is_needed_after(value, outer) if outer.name in _INHERITING else is_needed_from(value, outer)


def is_read_only(argument: SSAValue) -> bool:
    """Whether it is a function's argument that is marked `bufferization.writable = false`."""
    if not isinstance(argument, BlockArgument) or (function := argument.block.parent_op()) is None:
        return False
    listed = attribute(function, "arg_attrs") if argument.block is function.regions[0].blocks.first else None
    mark = listed.data[argument.index].data.get("bufferization.writable") if listed else None
    return isinstance(mark, IntegerAttr) and not mark.value.data


def is_written(memref: SSAValue) -> bool:
    """Whether the program may write through this memref."""

    def writes(op: Operation, number: int) -> bool:
        if op.name in _MEMREF_VIEWS:
            return is_written(op.results[0])
        return role_of(op, number) not in (Role.MEASURES, Role.READS, Role.FREES)

    return any(writes(use.operation, use.index) for use in memref.uses)


def is_exposed(tensor: SSAValue) -> bool:
    """Whether the program may write the tensor's values through a memref."""
    users = (use.operation for use in tensor.uses)
    return any(op.name == "sparse_tensor.values" and is_written(op.results[0]) for op in users)


def is_consumed(argument: SSAValue) -> bool:
    """Whether a function owns this argument, because it may change it or hand it on. It borrows the rest."""

    def only_reads(op: Operation, number: int) -> bool:
        if op.name == "sparse_tensor.convert":
            return types.encoding_of(argument.type) != types.encoding_of(op.results[0].type)
        return op.name in _COPYING or role_of(op, number) in (Role.MEASURES, Role.READS)

    if not isinstance(argument.type, TensorType):
        return False
    is_only_read = is_read_only(argument) or all(only_reads(use.operation, use.index) for use in argument.uses)
    return is_exposed(argument) or not is_only_read


def is_open(value: SSAValue, known: Collection[SSAValue] = ()) -> bool:
    """Whether the tensor may come straight from an insertion, so that it is best kept ready for the next."""
    waiting, seen = [value] if isinstance(value.type, TensorType) else [], {value}
    while waiting:
        value = waiting.pop()
        if value in known or producer(value, *_INSERTIONS):
            return True
        sources = [source for source in _sources(value) if source not in seen]
        seen.update(sources)
        waiting += sources
    return False


class Passing(NamedTuple):
    """How a function takes each argument and gives each result. Open ones are sparse tensors in mid-insertion."""

    consumed: list[bool]
    open_arguments: list[bool]
    open_results: list[bool]


def passing_of(function: Operation, may_be_open: bool) -> Passing:
    """How the function passes its tensors. A helper that inserts one entry takes and gives an open tensor."""
    signature, entry = attribute(function, "function_type"), function.regions[0].blocks.first
    consumed = list(map(is_consumed, entry.args)) if entry else [False] * len(signature.inputs)
    returns = _returned(function) if may_be_open else []
    opens = [
        any(types.has_sparse_level(x[n].type) and is_open(x[n]) for x in returns) for n in range(len(signature.outputs))
    ]
    passed_on = [type for type, is_passed_on in zip(signature.outputs, opens) if is_passed_on]
    return Passing(consumed, [type in passed_on and x for type, x in zip(signature.inputs, consumed)], opens)


def _returned(function: Operation) -> list[Sequence[SSAValue]]:
    """What each `return` of a function gives to another function."""
    blocks = () if "sparsa.entry" in function.attributes else function.regions[0].blocks
    return [terminator(block).operands for block in blocks if block.last_op and not block.last_op.successors]


def _sources(value: SSAValue) -> list[SSAValue]:
    """What terminators pass to a block argument or to the result of an op with regions."""
    op, siblings = value.owner, ()
    if isinstance(value, BlockArgument):
        op, siblings = value.block.parent_op(), value.block.args
    if not isinstance(op, Operation):
        return []
    siblings = siblings or op.results
    from_end = siblings.index(value) - len(siblings)
    if op.name in ("scf.for", "sparse_tensor.foreach", "scf.if"):
        return [terminator(region.block).operands[from_end] for region in op.regions]
    if op.name == "func.call" and types.has_sparse_level(value.type):
        module, name = op.get_toplevel_object(), text_of(op, "callee")
        assert isinstance(module, ModuleOp)
        callees = (x for x in module.body.block.ops if text_of(x, "sym_name") == name)
        return [returned[from_end] for callee in callees for returned in _returned(callee)]
    if op.name == "scf.while":
        before, after = (region.block for region in op.regions)
        return [terminator(after if value.owner is before else before).operands[from_end]]
    if isinstance(value, BlockArgument):
        branches = [use.operation for use in value.block.uses]
        return [x for branch in branches for x in branch.operands if x.type == value.type]
    return []

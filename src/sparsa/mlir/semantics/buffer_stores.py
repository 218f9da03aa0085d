"""Refuses a store through a sparse tensor's buffers that would not take effect.

Index buffers are shared between tensors, and trusted once they are checked, so they are never written. A store into
the values changes the one tensor that they were taken from. In MLIR it would also change the tensor that this one was
passed or cast from, so that one must not be read again.
"""

from collections.abc import Iterator

from xdsl.dialects.builtin import MemRefType, ModuleOp, UnrankedMemRefType
from xdsl.ir import Operation, SSAValue, Use

from sparsa.ir import types
from sparsa.ir.attributes import error_at, located, text_of
from sparsa.ir.definition import Role
from sparsa.ir.effects import LOOPS, role_of
from sparsa.ir.structured import STRUCTURED, inputs_and_outputs
from sparsa.mlir.call_graph import functions_of

_VALUES = "sparse_tensor.values"
_BUFFERS = (_VALUES, "sparse_tensor.positions", "sparse_tensor.coordinates", "sparse_tensor.coordinates_buffer")
_STORES = (
    *("memref.store", "memref.atomic_rmw", "affine.store", "bufferization.materialize_in_destination"),
    *("vector.store", "vector.maskedstore", "vector.compressstore", "vector.scatter", "vector.transfer_write"),
    *("sparse_tensor.sort", "sparse_tensor.push_back"),
)
_RENAMINGS = ("arith.select", "memref.reshape", "memref.assume_alignment", "memref.extract_strided_metadata")


def check_buffer_stores(module: ModuleOp) -> None:
    """Raises `CompileError` at the first store that would be lost."""
    for op in [op for op in module.walk() if op.name in _BUFFERS]:
        if (store := _store_through(op.results[0])) is None:
            continue
        if op.name != _VALUES:
            cause = f"'{store.name}' writes to the result of '{op.name}', which is read-only"
            raise error_at(store, f"{cause}; copy it, and make a new tensor with 'sparse_tensor.assemble'")
        if any(level.type.splits_buffers for level in types.sparse_encoding(op.operands[0].type).levels):
            raise error_at(
                store, f"'{store.name}' writes to the values of a tensor with batch levels, which are a copy"
            )
        if (user := _handed_over_too_early(module, op.operands[0])) is not None:
            cause = f"'{store.name}' writes to the values of a tensor that is still used under another name"
            note = located(user, f"note: '{user.name}' passes it on here")
            raise error_at(store, f"{cause}; use only the tensor that is written, and return it\n{note}")


def is_stored_into(tensor: SSAValue) -> bool:
    """Whether the program writes to this tensor's values, so that a read of it must stay where it is."""
    return any(use.operation.name == _VALUES and _store_through(use.operation.results[0]) for use in tensor.uses)


def _store_through(memref: SSAValue) -> Operation | None:
    """An op that writes to the memref, under any of its names."""
    waiting, seen = [memref], {memref}
    while waiting:
        for use in waiting.pop().uses:
            if _writes(use):
                return use.operation
            names = [
                x for x in _passed_to(use) if x not in seen and isinstance(x.type, MemRefType | UnrankedMemRefType)
            ]
            seen.update(names)
            waiting += names
    return None


def _writes(use: Use) -> bool:
    op = use.operation
    if op.name in STRUCTURED:
        return use.index >= len(inputs_and_outputs(op)[0])
    is_shuffle = op.name == "func.call" and text_of(op, "callee") == "shuffle" and not _callee(op).regions[0].blocks
    return op.name in _STORES or is_shuffle or (op.name == "memref.copy" and use.index == 1)


def _module_of(op: Operation) -> ModuleOp:
    module = op.get_toplevel_object()
    assert isinstance(module, ModuleOp)
    return module


def _callee(call: Operation) -> Operation:
    return functions_of(_module_of(call))[text_of(call, "callee")]


def _passed_to(use: Use) -> list[SSAValue]:
    """The values that stand for the operand's buffers after this use."""
    op, type, parent = use.operation, use.operation.operands[use.index].type, use.operation.parent_op()
    if op.name in _RENAMINGS or role_of(op, use.index) is Role.VIEWS:
        is_copy = op.name.startswith("tensor.") and op.name != "tensor.cast"
        return [] if is_copy else [op.results[0]]
    if op.successors:
        return [x for block in op.successors for x in block.args if x.type == type]
    if op.name == "func.call":
        lists = [block.args for block in _callee(op).regions[0].blocks][:1]
    elif op.name == "func.return" and parent is not None:
        calls = (x for x in _module_of(op).walk() if x.name == "func.call")
        lists = [call.results for call in calls if text_of(call, "callee") == text_of(parent, "sym_name")]
    elif (owner := op if op.name in LOOPS else parent if op.next_op is None else None) is not None:
        lists = [owner.results, *(block.args for region in owner.regions for block in region.blocks)]
    else:
        return []
    # What is carried comes last, among operands, arguments and results alike.
    from_end = len(op.operands) - use.index
    return [values[-from_end] for values in lists if len(values) >= from_end and values[-from_end].type == type]


def _handed_over_too_early(module: ModuleOp, tensor: SSAValue) -> Operation | None:
    """An op that passes on what becomes this tensor, though its operand is needed afterwards."""
    places = {op: number for number, op in enumerate(module.walk())}
    givers: dict[SSAValue, list[Use]] = {}
    for use in _sparse_uses(module):
        for name in _passed_to(use):
            givers.setdefault(name, []).append(use)
    waiting, seen = [tensor], {tensor}
    while waiting:
        for use in givers.get(waiting.pop(), ()):
            source = use.operation.operands[use.index]
            if _repeats(use.operation, source) or _is_needed_after(source, use, places):
                return use.operation
            waiting += {source} - seen
            seen.add(source)
    return None


def _sparse_uses(module: ModuleOp) -> Iterator[Use]:
    operands = dict.fromkeys(x for op in module.walk() for x in op.operands if types.encoding_of(x.type))
    return (use for operand in operands for use in operand.uses)


def _repeats(user: Operation, value: SSAValue) -> bool:
    """Whether a loop runs `user` again with the same value."""
    outer = user
    while (outer := outer.parent_op()) is not None and not outer.is_ancestor(value.owner):
        if outer.name in LOOPS:
            return True
    return False


def _is_needed_after(value: SSAValue, given: Use, places: dict[Operation, int]) -> bool:
    """Whether the contents of a tensor, or of a memref of its values, are used after they are given away."""
    for use in value.uses:
        op, role = use.operation, role_of(use.operation, use.index)
        if use == given or role in (Role.MEASURES, Role.FREES):
            continue
        if places[op] >= places[given.operation]:
            return True
        if (op.name == _VALUES or role is Role.VIEWS) and _is_needed_after(op.results[0], given, places):
            return True
    return False

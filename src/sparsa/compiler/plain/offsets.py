"""Unranked views of memrefs that start inside their allocation.

The lowering flattens a memref to erase its rank. Under Sparsa the flat one starts at the same element, but under MLIR
at the allocation, so the elements are first copied to the start of another.
"""

from xdsl.dialects.builtin import MemRefType, ModuleOp, StridedLayoutAttr
from xdsl.ir import Operation

from sparsa.compiler.passes.rewriting import building_before
from sparsa.compiler.plain.copies import spread_copy
from sparsa.compiler.plain.flow import Flow
from sparsa.ir import types
from sparsa.ir.attributes import error_at, terminator
from sparsa.ir.value import Value


def remove_offsets(module: ModuleOp) -> None:
    """Leaves no flat view of a memref with an offset."""
    casts = [op for op in module.walk() if op.name == "memref.reinterpret_cast" and _drops_offset(op)]
    if not casts:
        return
    flow = Flow(module)
    for op in casts:
        if flow.is_stored_into(op.results):
            raise error_at(op, "a view with an offset cannot be written as an unranked memref outside Sparsa's runtime")
    for op in casts:
        type, is_held = op.operands[0].type, op.results[0] in flow.held
        assert isinstance(type, MemRefType) and op.parent is not None
        unshifted = MemRefType(type.element_type, type.shape, StridedLayoutAttr(type.get_strides() or (), 0))
        with building_before(op) as b:
            source = Value(b, op.operands[0])
            op.operands[0] = spread_copy(source, unshifted)[0].ssa
            b.dealloc(*[source] * is_held)
        if not is_held:
            with building_before(terminator(op.parent)) as b:
                b.dealloc(Value(b, op.operands[0]))


def _drops_offset(cast: Operation) -> bool:
    source = cast.operands[0].type
    is_flat = cast.results[0].type == types.memref(types.element_of(source))
    return is_flat and isinstance(source, MemRefType) and source.get_offset() != 0

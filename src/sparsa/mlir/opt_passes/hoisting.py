"""`--loop-invariant-code-motion`: moves before a loop the ops that give the same in each of its steps."""

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.ir.attributes import attribute, constant_of
from sparsa.ir.effects import LOOPS, effects_of

_ARITHMETIC = ("arith", "math", "complex", "index")
_DIVISIONS = ("divs", "divu", "rems", "remu")
_QUERIES = (
    *("memref.get_global", "vector.broadcast", "vector.create_mask"),
    *(f"sparse_tensor.{name}" for name in ("positions", "coordinates", "coordinates_buffer", "values")),
    *(f"sparse_tensor.{name}" for name in ("number_of_entries", "storage_specifier.get")),
)
_EXTENTS = ("tensor.dim", "memref.dim", "sparse_tensor.lvl")


def hoist_invariants(module: ModuleOp) -> None:
    """Inner loops come first, so an op leaves as many loops as it can."""
    for loop in [op for op in module.walk(region_first=True) if op.name in LOOPS]:
        for op in [op for region in loop.regions for block in region.blocks for op in block.ops]:
            if _is_speculatable(op) and not any(loop.is_ancestor(x.owner) for x in op.operands):
                op.detach()
                Rewriter.insert_op(op, InsertPoint.before(loop))


def _is_speculatable(op: Operation) -> bool:
    """Whether the op may run although the loop has no steps. Unlike in MLIR, an access with a bounds check may not."""
    if op.name in _EXTENTS:
        return op.operand_types[0].name in ("tensor", "memref") and constant_of(op.operands[1]) is not None
    if any(word in op.name for word in _DIVISIONS):
        return (constant_of(op.operands[1]) or 0) > 0
    if op.name in ("affine.apply", "affine.min", "affine.max"):
        return all(x.is_pure_affine() for x in attribute(op, "map").data.results)
    # Each tensor may be released or updated on its own.
    makes_tensor = any(isinstance(type, TensorType) for type in op.result_types)
    return (op.dialect_name() in _ARITHMETIC or op.name in _QUERIES) and not makes_tensor and not effects_of(op)

"""Writes down which tensors the lowering copies: as allocations, or as marks on the ops that write them."""

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, ModuleOp, StringAttr
from xdsl.ir import Operation, SSAValue

from sparsa.compiler.lowering.in_place import InPlaceAnalysis, is_overwritten, is_tensor
from sparsa.compiler.passes.rewriting import building_before, rewrite, values_of
from sparsa.configuration import Options
from sparsa.ir.attributes import error_at
from sparsa.ir.builder import Builder
from sparsa.ir.control_flow import segments
from sparsa.ir.effects import buffer_use
from sparsa.ir.generic import allocated_like
from sparsa.ir.value import Value
from sparsa.mlir.passes.simplify import same_type_folds

ALLOCATING = (
    *("bufferization.alloc_tensor", "tensor.empty", "sparse_tensor.new", "sparse_tensor.convert"),
    "sparse_tensor.concatenate",
)
"""The result has writable buffers of its own."""


def annotate(module: ModuleOp, options: Options) -> None:
    """Marks each op with its decisions, as `test-bufferization-analysis-only` does in MLIR."""
    copied = set(InPlaceAnalysis(module, options.bufferize_function_boundaries).out_of_place)
    for op in module.walk():
        if any(map(is_tensor, op.operands)):
            marks = [str((op, n) not in copied).lower() if is_tensor(x) else "none" for n, x in enumerate(op.operands)]
            op.attributes["__inplace_operands_attr__"] = ArrayAttr(map(StringAttr, marks))


def insert_copies(module: ModuleOp, options: Options) -> None:
    """Copies each operand that cannot be written in place, and marks whether each allocation escapes."""
    rewrite(module, {"sparse_tensor.convert": same_type_folds})
    for operand in InPlaceAnalysis(module, options.bufferize_function_boundaries).out_of_place:
        if operand.value.type.name != "tensor":
            raise error_at(operand.op, "an unranked tensor cannot be copied")
        with building_before(operand.op) as b:
            copy = allocated_like(Value(b, operand.value), copies=not is_overwritten(operand))
        operand.op.operands[operand.number] = copy.ssa
    for op in [op for op in module.walk() if op.name in ALLOCATING]:
        escapes = _escapes(op, options)
        if escapes and not options.allow_return_allocs:
            raise error_at(op, "this allocation escapes its block; set allow-return-allocs to permit that")
        op.attributes["bufferization.escape"] = ArrayAttr([IntegerAttr.from_bool(escapes)])


def _escapes(allocation: Operation, options: Options) -> bool:
    """Whether it leaves its block: by a yield, or by a return if function boundaries are bufferized."""
    names: list[SSAValue] = [*allocation.results]
    for name in names:
        for use in name.uses:
            user = use.operation
            if user.name in ("scf.yield", "scf.condition") and user.parent is allocation.parent:
                return True
            if user.name == "func.return" and options.bufferize_function_boundaries:
                return True
            names += [x for x in buffer_use(user, use.index).aliases if x not in names]
    return False


def empty_to_alloc(module: ModuleOp) -> None:
    """Makes each `tensor.empty` an allocation."""

    def allocation(b: Builder, op: Operation) -> list[Value]:
        groups = segments(len(op.operands), 0, 0)
        return [b.value("bufferization.alloc_tensor", values_of(b, op.operands), op.results[0].type, groups)]

    rewrite(module, {"tensor.empty": allocation})

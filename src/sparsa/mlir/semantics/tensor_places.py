"""Deals with tensors in places that the verifier allows and the lowering has no form for."""

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.ir import types
from sparsa.ir.attributes import error_at
from sparsa.kernel.scalar_ops import SEMIRING_CASES

_FIRST_BUFFERS = {"sparse_tensor.assemble": 0, "sparse_tensor.disassemble": 1}
"""The operand from which on these ops take plain buffers."""


def check_tensor_places(module: ModuleOp) -> None:
    """Moves constant tensors out of the bodies of kernels. Raises `CompileError` for any other misplaced tensor."""
    for op in list(module.walk()):
        if op.name in _FIRST_BUFFERS and any(map(types.encoding_of, op.operand_types[_FIRST_BUFFERS[op.name] :])):
            raise error_at(op, f"'{op.name}' needs its buffers in tensors without an encoding")
        kernel = _kernel_around(op)
        if kernel is None or not any(isinstance(type, TensorType) for type in op.result_types):
            continue
        if op.name != "arith.constant":
            raise error_at(op, "the body of a kernel cannot compute a tensor; compute it before the kernel")
        op.detach()
        Rewriter.insert_op(op, InsertPoint.before(kernel))


def _kernel_around(op: Operation) -> Operation | None:
    """The kernel whose scalar body the op is part of. A loop or a branch in a body is lowered as any other."""
    outer = op.parent_op()
    while outer is not None and outer.name in SEMIRING_CASES:
        outer = outer.parent_op()
    return outer if outer is not None and outer.name == "linalg.generic" else None

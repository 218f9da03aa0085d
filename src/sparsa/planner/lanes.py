"""Whether a kernel's body can run in vectors, and how wide they are."""

from xdsl.ir import Attribute

from sparsa.backend.target import Target
from sparsa.configuration import Options
from sparsa.ir import types
from sparsa.kernel.kernel import Kernel

SCALABLE_BITS = 128


def is_lane_type(type: Attribute) -> bool:
    return type in (types.F32, types.F64) or (types.is_integer(type) and types.bit_width(type) in (8, 16, 32, 64))


def lanes_for(kernel: Kernel, options: Options, target: Target) -> int:
    """How many elements one register holds, or 0 if the kernel stays scalar."""
    elements = [access.element for access in kernel.accesses]
    if options.vl in (0, 1) or options.vectorization_strategy == "none" or not all(map(is_lane_type, elements)):
        return 0
    is_scalable = options.enable_vla_vectorization or options.enable_arm_sve
    # LLVM expands most math ops lane by lane, which takes a known number of lanes.
    is_scalable &= not any(op.name.startswith(("math.", "arith.rem")) for op in kernel.body.block.walk())
    if options.vl is not None:
        lanes = 1 << (options.vl.bit_length() - 1)
    else:
        lanes = (SCALABLE_BITS if is_scalable else target.vector_bits) // max(map(types.bit_width, elements))
    return types.Scalable(lanes) if is_scalable else lanes


def may_reassociate(kernel: Kernel, options: Options) -> bool:
    return kernel.is_associative and (options.reassociate_fp_reductions or types.is_integer(kernel.output.element))


def has_lanewise_body(kernel: Kernel) -> bool:
    ops = list(kernel.body.block.walk())
    scalars = [value.type for op in ops for value in (*op.operands, *op.results)]
    has_lane_types = all(is_lane_type(type) or type == types.I1 for type in scalars)
    return kernel.body.is_arithmetic and has_lane_types and all(op.name != "sparse_tensor.select" for op in ops)

"""Tells the programs that would take longer to optimize than to run."""

import math
from collections.abc import Iterable

from xdsl.dialects.builtin import MemRefType, TensorType
from xdsl.ir import Operation

from sparsa.backend.tuning import Tuning
from sparsa.ir import types
from sparsa.ir.attributes import constant_of


def is_short(functions: Iterable[Operation], has_small_files: bool, tuning: Tuning) -> bool:
    """Whether they do little. Dynamic sizes and loop bounds count as the largest index that they spell out."""
    largest, depth = 1, 1
    for op in (op for function in functions for op in function.walk()):
        if "sparsa.recursive" in op.attributes:
            return False
        if op.name in ("scf.while", "cf.br", "cf.cond_br") or (op.name == "sparse_tensor.new" and not has_small_files):
            return False
        for result in op.results:
            if isinstance(result.type, TensorType | MemRefType):
                if math.prod(extent or 1 for extent in types.shape_of(result.type)) > tuning.most_unoptimized_elements:
                    return False
            elif result.type == types.INDEX or any(use.operation.name == "scf.for" for use in result.uses):
                largest = max(largest, constant_of(result) or 0)
        nesting, outer = 0, op
        while outer is not None:
            nesting += outer.name in ("scf.for", "scf.parallel") or (outer.name == "linalg.generic") * 2
            outer = outer.parent_op()
        depth = max(depth, nesting)
    return largest**depth <= tuning.most_unoptimized_steps

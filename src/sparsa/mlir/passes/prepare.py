"""Brings a program as users write it down to the ops that the planner and the lowering of storage know."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp

from sparsa.mlir.passes.fuse_elementwise import fuse_elementwise
from sparsa.mlir.passes.generalize import elementwise_to_linalg, generalize
from sparsa.mlir.passes.lower_affine import lower_affine
from sparsa.mlir.passes.lower_gathers import lower_gathers
from sparsa.mlir.passes.lower_iteration import lower_iteration
from sparsa.mlir.passes.lower_structs import lower_structs
from sparsa.mlir.passes.outline_regions import outline_regions
from sparsa.mlir.passes.pre_sparsification import pre_sparsification_rewrite
from sparsa.mlir.passes.restart_reductions import restart_reductions
from sparsa.mlir.passes.split_results import split_results


def prepare(module: ModuleOp) -> None:
    """Afterwards the only linalg ops are `fill` and `generic`, with at most one result."""
    restart_reductions(module)
    lower_structs(module)
    outline_regions(module)
    lower_affine(module)
    lower_gathers(module)
    lower_iteration(module)
    generalize(module, keeps_fills=True)
    elementwise_to_linalg(module)
    split_results(module)
    fuse_elementwise(module)
    pre_sparsification_rewrite(module)

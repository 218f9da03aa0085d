"""Marks the functions that only hand their work to threads. Optimizing them would take time and gain nothing."""

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation

from sparsa.compiler.lowering.shared_steps import SHARED_STEP
from sparsa.ir.control_flow import BOOKKEEPING

_LOOPS = ("scf.for", "scf.while", "linalg.fill", "cf.br", "cf.cond_br")


def mark_setup(module: ModuleOp) -> None:
    """Marks the entries and steps that have no loops of their own."""
    for function in module.body.block.ops:
        runs_once = "sparsa.entry" in function.attributes or SHARED_STEP in function.attributes
        if runs_once and not _has_own_work(function):
            function.attributes["sparsa.setup"] = UnitAttr()


def _has_own_work(op: Operation) -> bool:
    if op.name == "scf.parallel" or BOOKKEEPING in op.attributes:
        return False
    inner = (child for region in op.regions for block in region.blocks for child in block.ops)
    return op.name in _LOOPS or any(map(_has_own_work, inner))

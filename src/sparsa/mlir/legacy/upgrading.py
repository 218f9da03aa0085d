"""Replaces the old ops of a module that has just been parsed."""

import re
from collections.abc import Mapping

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Operation

from sparsa.compiler.passes.rewriting import building_before, replace, values_of
from sparsa.ir.attributes import defining_op, error_at, text_of
from sparsa.ir.registry import op_class
from sparsa.ir.structured import MalformedOpError
from sparsa.ir.verify import check_form
from sparsa.mlir.legacy import sparse, specifiers, standard
from sparsa.mlir.legacy.spellings import SPELLINGS, UPGRADES, old_name
from sparsa.mlir.legacy.updates import thread_updates

__all__ = ["SPELLINGS", "sparse", "specifiers", "standard", "upgrade"]

_OLD_MARKS = ("bufferization.escape", "__inplace_operands_attr__", "__inplace_results_attr__", "linalg.buffer_layout")


def upgrade(module: ModuleOp) -> None:
    """Replaces every old op. The module need not be valid."""
    updates = []
    for op in list(module.walk()):
        _drop_old_marks(op)
        _rename_printer(op)
        if op.name == "scf.parallel":
            _join_reductions(op)
        if op.name == "sparse_tensor.sort":
            sparse.add_sort_order(op)
        if op.name not in UPGRADES:
            continue
        definition, rule = UPGRADES[op.name]
        try:
            check_form(op, definition)
            with building_before(op) as b:
                results = rule(b, op, *values_of(b, op.operands))
        except MalformedOpError as error:
            raise error_at(op, f"'{old_name(op)}' op {error}") from None
        updates += [defining_op(x.ssa) for x in results[len(op.results) :]]
        replace(op, results[: len(op.results)])
    thread_updates(updates)


def _drop_old_marks(op: Operation) -> None:
    def current(marks: Mapping[str, Attribute]) -> dict[str, Attribute]:
        kept = {name: value for name, value in marks.items() if name not in _OLD_MARKS}
        return {name.replace("linalg.inplaceable", "bufferization.writable"): value for name, value in kept.items()}

    kept = current(op.attributes)
    op.attributes.clear()
    op.attributes.update(kept)
    if isinstance(listed := op.properties.get("arg_attrs"), ArrayAttr):
        entries = [DictionaryAttr(current(x.data)) if isinstance(x, DictionaryAttr) else x for x in listed.data]
        op.properties["arg_attrs"] = ArrayAttr(entries)


def _join_reductions(loop: Operation) -> None:
    """Each result had an `scf.reduce` of its own, anywhere in a body that ended in `scf.yield`."""
    block = loop.regions[0].blocks.last if loop.regions else None
    ends = [op for op in block.ops if op.name in ("scf.reduce", "scf.yield")] if block else []
    if block is None or (len(ends) <= 1 and all(op.name == "scf.reduce" and op is block.last_op for op in ends)):
        return
    operands = [x for op in ends for x in op.operands]
    regions = [op.detach_region(region) for op in ends for region in op.regions]
    block.add_op(op_class("scf.reduce").create(operands=operands, regions=regions, location=loop.location))
    for op in ends:
        block.erase_op(op)


def _rename_printer(op: Operation) -> None:
    """`print_memref_f64` is now `printMemrefF64`."""
    for key, kind in (("sym_name", StringAttr), ("callee", SymbolRefAttr)):
        is_external = isinstance(op.properties.get(key), kind) and not any(region.blocks for region in op.regions)
        if is_external and (match := re.fullmatch(r"print_memref_(\dd)?_?([if]\d+)", text_of(op, key))):
            op.properties[key] = kind(f"printMemref{match[1] or ''}{match[2].upper()}")

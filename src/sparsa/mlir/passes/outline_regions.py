"""Makes each `scf.execute_region` of several blocks a function, as only functions are lowered with branches."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from sparsa.compiler.lowering.outlining import Outliner, call
from sparsa.compiler.passes.rewriting import rewrite, values_of
from sparsa.ir.attributes import terminator, text_of
from sparsa.ir.builder import Builder, function_op
from sparsa.ir.registry import op_class
from sparsa.ir.value import Value


def outline_regions(module: ModuleOp) -> None:
    """Outlines each such region. The values that it takes from outside become arguments."""
    rewrite(module, {"scf.execute_region": _outlined})


def _outlined(b: Builder, op: Operation) -> Sequence[Value] | None:
    if len(op.regions[0].blocks) == 1:
        return None
    region, arguments = op.detach_region(0), dict[SSAValue, SSAValue]()
    entry = region.blocks[0]
    for inner in region.walk():
        for number, operand in enumerate(inner.operands):
            if not region.is_ancestor(operand.owner):
                if operand not in arguments:
                    arguments[operand] = entry.insert_arg(operand.type, len(entry.args))
                inner.operands[number] = arguments[operand]
    for last in map(terminator, region.blocks):
        if last.name == "scf.yield":
            Rewriter.replace_op(last, op_class("func.return").create(operands=last.operands, location=last.location))
    name = Outliner(b.module, (text_of(x, "sym_name") for x in b.module.ops)).fresh_name("region")
    b.module.body.block.add_op(function_op(name, entry.arg_types, op.result_types, region, "private"))
    return call(b, name, values_of(b, arguments), op.result_types)

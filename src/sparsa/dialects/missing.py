"""Ops of MLIR's standard dialects that xDSL lacks."""

from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure


@irdl_op_definition
class ReallocOp(IRDLOperation):
    name = "memref.realloc"
    source = operand_def()
    size = opt_operand_def()
    result = result_def()


@irdl_op_definition
class FromElementsOp(IRDLOperation):
    name = "vector.from_elements"
    elements = var_operand_def()
    result = result_def()
    traits = traits_def(Pure())


@irdl_op_definition
class IndexCastUIOp(IRDLOperation):
    name = "arith.index_castui"
    input = operand_def()
    result = result_def()
    traits = traits_def(Pure())
    assembly_format = "$input attr-dict `:` type($input) `to` type($result)"


OPS = (ReallocOp, FromElementsOp, IndexCastUIOp)

"""The ops of MLIR's `sparse_tensor` dialect."""

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Dialect
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import IsTerminator, Pure

from sparsa.dialects.encoding_attr import EncodingAttr


@irdl_op_definition
class ConvertOp(IRDLOperation):
    name = "sparse_tensor.convert"
    source = operand_def()
    dest = result_def()
    traits = traits_def(Pure())
    assembly_format = "$source attr-dict `:` type($source) `to` type($dest)"


@irdl_op_definition
class UnaryOp(IRDLOperation):
    name = "sparse_tensor.unary"
    x = operand_def()
    output = result_def()
    present_region = region_def()
    absent_region = region_def()
    traits = traits_def(Pure())


@irdl_op_definition
class BinaryOp(IRDLOperation):
    name = "sparse_tensor.binary"
    x = operand_def()
    y = operand_def()
    left_identity = opt_prop_def(UnitAttr)
    right_identity = opt_prop_def(UnitAttr)
    output = result_def()
    overlap_region = region_def()
    left_region = region_def()
    right_region = region_def()
    traits = traits_def(Pure())


@irdl_op_definition
class ReduceOp(IRDLOperation):
    name = "sparse_tensor.reduce"
    x = operand_def()
    y = operand_def()
    identity = operand_def()
    output = result_def()
    region = region_def("single_block")
    traits = traits_def(Pure())


@irdl_op_definition
class SelectOp(IRDLOperation):
    name = "sparse_tensor.select"
    x = operand_def()
    output = result_def()
    region = region_def("single_block")
    traits = traits_def(Pure())


@irdl_op_definition
class YieldOp(IRDLOperation):
    name = "sparse_tensor.yield"
    arguments = var_operand_def()
    traits = traits_def(IsTerminator(), Pure())


SparseTensor = Dialect("sparse_tensor", [ConvertOp, UnaryOp, BinaryOp, ReduceOp, SelectOp, YieldOp], [EncodingAttr])

"""Ops that move a tensor's entries in ways that no affine map describes, or that depend on their order.

The last operand of each is an empty tensor that gives the result's sizes.

| Op | Operands | `detail` |
|---|---|---|
| `gather` | source, each dimension's start and step, lists | each dimension's `Selector` |
| `concatenate` | sources | the dimension |
| `reshape` | source | for each group of dimensions, how many it has in the source and in the result |
| `shift` | source, an offset for each dimension | |
| `scan` | a dense source; its region combines two cells | the dimension |
| `scatter` | source, the selection's lengths, starts and strides, lists | whether each dimension is listed |
| `lookup` | source, fill, each dimension's coordinates | |
| `values` | source | |
| `with_values` | source, values | |
| `topk` | source, k | whether the largest are kept, and whether values are unsigned |
| `by_rows` | the arguments of its region | for each, whether the region sees one block of its rows |
| `ranked_generic` | those of a `linalg.generic`, k | as `topk` |
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

from xdsl.ir import Attribute, Operation, Region
from xdsl.irdl import IRDLOperation, irdl_op_definition, result_def, var_operand_def, var_region_def

from sparsa.ir.attributes import attribute
from sparsa.ir.builder import static_list
from sparsa.ir.value import Value


@cache
def array_op_class(name: str) -> type[IRDLOperation]:
    fields = {"arguments": var_operand_def(), "result": result_def(), "bodies": var_region_def()}
    return irdl_op_definition(type(name, (IRDLOperation,), {"name": f"sparsa.{name}", **fields}))


def array_op(
    name: str,
    operands: Sequence[Value],
    target: Value,
    detail: Sequence[int],
    hints: Mapping[str, Attribute],
    *regions: Region,
) -> Value:
    b = target.b
    op = array_op_class(name).create(
        operands=[value.ssa for value in (*operands, target)],
        result_types=[target.type],
        regions=regions,
        attributes={**hints, "detail": static_list(*detail)},
    )
    b.frames[-1].block.add_op(op)
    return b.results(op)[0]


def detail_of(op: Operation) -> list[int]:
    return list(attribute(op, "detail").get_values())

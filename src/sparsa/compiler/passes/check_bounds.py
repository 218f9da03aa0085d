"""The checked mode: guards every access to a buffer, and poisons fresh buffers.

    %x = memref.load %a[%i]    =>    cf.assert %i < dim(%a);  %x = memref.load %a[%i]

Only the loads that `stand_in_loads` knows may read the first element of an empty buffer.
"""

import math

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from sparsa.compiler.lowering.buffer_options import fill_new_room
from sparsa.compiler.passes.rewriting import building_before, mixed
from sparsa.compiler.passes.stand_in_loads import is_stand_in
from sparsa.errors import ExecutionError
from sparsa.ir import types
from sparsa.ir.attributes import static_entries
from sparsa.ir.enums import keyword
from sparsa.ir.generic import sizes_of
from sparsa.ir.value import Value

_POISON = 0x5A5A_5A5A_5A5A_5A5B
# For each access: the number of its buffer among the operands, and of its mask and its offsets from the end.
_ACCESSES = {
    "memref.load": (0, None, None),
    "memref.store": (1, None, None),
    "vector.load": (0, None, None),
    "vector.store": (1, None, None),
    "vector.maskedload": (0, -2, None),
    "vector.maskedstore": (0, -2, None),
    "vector.gather": (0, -2, -3),
    "vector.scatter": (0, -2, -3),
}


def check_bounds(module: ModuleOp) -> None:
    """Adds the guards to a module of loops over buffers."""
    for op in list(module.walk()):
        if op.name in _ACCESSES or op.name in ("memref.subview", "memref.copy"):
            with building_before(op) as b:
                operands = [Value(b, operand) for operand in op.operands]
                is_safe = _access_is_inside(op, operands) if op.name in _ACCESSES else _range_is_inside(op, operands)
                b.require(is_safe, ExecutionError, f"'{op.name}' is out of bounds")
        elif op.name in ("memref.alloc", "memref.realloc"):
            fill_new_room(op, _POISON, math.nan)


def _access_is_inside(op: Operation, operands: list[Value]) -> Value:
    number, mask, offsets = _ACCESSES[op.name]
    b, sizes, data = operands[0].b, sizes_of(operands[number]), (op.results or op.operands)[-1 if mask else 0]
    indices = operands[number + 1 : number + 1 + len(sizes)]
    if is_stand_in(op):
        sizes = [sizes[0].max(1)]
    if op.name.startswith("vector.") and (lanes := types.lanes_of(data.type)) and indices:
        indices[-1] += b.lane_numbers(lanes) if offsets is None else operands[offsets].to_index()
    is_inside = b.flag(True)
    for index, size in zip(indices, sizes):
        is_inside &= index.within(size)
    if is_inside.lanes is None:
        return is_inside
    lanewise = is_inside if mask is None else is_inside | ~operands[mask]
    return b.value("vector.reduction", (lanewise,), types.I1, {"kind": keyword("vector.kind", "and")})


def _range_is_inside(op: Operation, operands: list[Value]) -> Value:
    b, sizes = operands[0].b, sizes_of(operands[0])
    is_inside = b.flag(True)
    if op.name == "memref.copy":
        for size, other in zip(sizes, sizes_of(operands[1])):
            is_inside &= size.eq(other)
        return is_inside
    dynamic = iter(operands[1:])
    bounds = [mixed(b, static_entries(op, f"static_{name}"), dynamic) for name in ("offsets", "sizes", "strides")]
    for size, start, count, step in zip(sizes, *bounds):
        is_inside &= count.eq(0) | ((count > 0) & start.within(size) & (start + (count - 1) * step).within(size))
    return is_inside

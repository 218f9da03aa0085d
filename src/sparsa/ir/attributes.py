"""Reads ops: their attributes as Python values, their operands by name, and their neighbours."""

from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, FileLineColLoc, FloatAttr, IntegerAttr, SymbolRefAttr
from xdsl.ir import Block, Operation, SSAValue

from sparsa.errors import CompileError
from sparsa.ir.definition import SEGMENTS, grouped
from sparsa.ir.registry import DEFINITIONS


def attribute(op: Operation, name: str) -> Any:
    """A property or attribute, or `None`. The verifier has checked its class."""
    return op.get_attr_or_prop(name)


def text_of(op: Operation, name: str) -> str:
    """A string or the name in a symbol reference; empty if there is none."""
    found = attribute(op, name)
    if isinstance(found, SymbolRefAttr):
        return found.root_reference.data
    return "" if found is None else found.data


def integer_of(op: Operation, name: str) -> int:
    """An integer."""
    return attribute(op, name).value.data


def integers_of(op: Operation, name: str) -> list[int]:
    """An array of integers."""
    return [entry.value.data for entry in attribute(op, name)]


def reassociation_of(op: Operation) -> list[list[int]]:
    """The groups of dimensions that a reshape joins or splits."""
    return [[dim.value.data for dim in group] for group in attribute(op, "reassociation")]


def static_entries(op: Operation, name: str) -> list[int | None]:
    """A list of offsets, sizes or strides; `None` where an operand supplies the entry."""
    return [None if entry == DYNAMIC_INDEX else entry for entry in attribute(op, name).get_values()]


def located(op: Operation, message: str) -> str:
    """`message`, after the op's place in its source if it has one."""
    place = op.location
    if not isinstance(place, FileLineColLoc):
        return message
    return f"{place.filename.data}:{place.line.data}:{place.column.data}: {message}"


def error_at(op: Operation, cause: str) -> CompileError:
    """The error for a fault of the program at this op."""
    return CompileError(located(op, cause))


def operand_groups(op: Operation) -> dict[str, tuple[SSAValue, ...]]:
    """The operands, under the names that MLIR's definition of the op gives them."""
    groups = grouped(DEFINITIONS[op.name].operands, tuple(op.operands), op.properties.get(SEGMENTS))
    assert groups is not None, f"{op.name} has the wrong number of operands"
    return groups


def result_groups(op: Operation) -> dict[str, tuple[SSAValue, ...]]:
    """As `operand_groups`, for the results."""
    groups = grouped(DEFINITIONS[op.name].results, tuple[SSAValue, ...](op.results))
    assert groups is not None, f"{op.name} has the wrong number of results"
    return groups


def constant_of(value: SSAValue) -> Any:
    """The number, if the value is a scalar integer or float constant; else `None`."""
    constant = producer(value, "arith.constant")
    literal = constant and attribute(constant, "value")
    return literal.value.data if isinstance(literal, IntegerAttr | FloatAttr) else None


def producer(value: SSAValue, *names: str) -> Operation | None:
    """The op that defines the value, if it has one of these names."""
    return value.owner if isinstance(value.owner, Operation) and value.owner.name in names else None


def defining_op(result: SSAValue) -> Operation:
    """The op that defines a value which is no block argument."""
    assert isinstance(result.owner, Operation)
    return result.owner


def terminator(block: Block) -> Operation:
    """The last op of a verified block."""
    assert block.last_op is not None
    return block.last_op

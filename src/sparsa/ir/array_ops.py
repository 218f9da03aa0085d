"""Builds the `sparsa` ops, which `ops/arrays.py` defines."""

from collections.abc import Mapping, Sequence

from xdsl.ir import Attribute, Operation, Region

from sparsa.ir.attributes import attribute
from sparsa.ir.builder import static_list
from sparsa.ir.value import Value

STEP = "step"
"""The attribute with the number of the array that an op makes."""


def array_op(
    name: str,
    operands: Sequence[Value],
    target: Value,
    detail: Sequence[int],
    hints: Mapping[str, Attribute],
    *regions: Region,
) -> Value:
    """Builds `sparsa.<name>`. `target` is an empty tensor with the result's type and sizes."""
    b, properties = target.b, {"detail": static_list(*detail)}
    return b.value(f"sparsa.{name}", (*operands, target), target.type, properties, regions, hints)


def detail_of(op: Operation) -> list[int]:
    """The integers that say what a `sparsa` op does."""
    return list(attribute(op, "detail").get_values())

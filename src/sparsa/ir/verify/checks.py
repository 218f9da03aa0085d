"""The table of each op's own checks, and what those share."""

from collections.abc import Callable, Iterable, Sequence

from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap

from sparsa.ir import types
from sparsa.ir.attributes import terminator
from sparsa.ir.structured import MalformedOpError
from sparsa.ir.value import Value

type OpCheck = Callable[[Operation], None]

CHECKS: dict[str, list[OpCheck]] = {}


def checks(*names: str) -> Callable[[OpCheck], OpCheck]:
    """Registers a check for these ops."""

    def register(check: OpCheck) -> OpCheck:
        for name in names:
            CHECKS.setdefault(name, []).append(check)
        return check

    return register


def require(condition: object, cause: str) -> None:
    """Refuses the op unless `condition` holds. `cause` continues the sentence that starts with the op's name."""
    if not condition:
        raise MalformedOpError(cause)


def same_types(found: Iterable[Attribute], expected: Iterable[Attribute], what: str) -> None:
    """Requires two lists of types to be equal."""
    found, expected = list(found), list(expected)
    if found != expected:
        listed = [", ".join(map(str, entries)) for entries in (expected, found)]
        raise MalformedOpError(f"needs {what} of the types ({listed[0]}), but has ({listed[1]})")


def check_region(
    region: Region,
    arguments: Iterable[Attribute],
    end: str,
    yielded: Iterable[Attribute] | None,
    what: str = "a region",
) -> Operation:
    """Requires one block of this form, and gives its terminator."""
    require(len(region.blocks) == 1, f"needs {what} of one block")
    same_types(region.block.arg_types, arguments, f"{what} with arguments")
    last = terminator(region.block)
    require(last.name == end, f"needs {what} that ends in {end}")
    if yielded is not None:
        same_types(last.operand_types, yielded, f"{what} that yields values")
    return last


def is_permutation(order: AffineMap) -> bool:
    """Whether the map only reorders its dimensions."""
    return order.num_dims == len(order.results) and order.is_projected_permutation()


def agree(left: Sequence[int | None], right: Sequence[int | None]) -> bool:
    """Whether two shapes may be equal at run time."""
    return len(left) == len(right) and all(x is None or y is None or x == y for x, y in zip(left, right))


def same_elements(*shaped: SSAValue) -> None:
    """Requires the values to have one element type."""
    require(len({types.element_of(value.type) for value in shaped}) == 1, "needs one element type throughout")


def rank(value: SSAValue | Value) -> int:
    """The rank of a ranked tensor, memref or vector."""
    return len(shape(value))


def shape(value: SSAValue | Value) -> types.StaticShape:
    """The shape of a ranked tensor, memref or vector."""
    return types.shape_of(value.type)

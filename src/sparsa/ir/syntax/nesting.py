"""How deeply a program may nest. Everything after the parser recurs on regions, attributes and expressions."""

from collections.abc import Iterable, Mapping
from typing import Any

from xdsl.ir import Attribute, ParametrizedAttribute
from xdsl.ir.affine import AffineBinaryOpExpr, AffineExpr

DEEPEST_NESTING = 48
MOST_PARTS = 1 << 20
"""Of an alias, once the aliases in it are written out."""
TOO_DEEP = f"regions, types, attributes and affine expressions may each nest at most {DEEPEST_NESTING} deep"


def are_shallow(expressions: Iterable[AffineExpr]) -> bool:
    """Whether they stay within the limit. Each operator counts as a level, also in a long sum."""
    level = list(expressions)
    for _ in range(DEEPEST_NESTING):
        level = [side for x in level if isinstance(x, AffineBinaryOpExpr) for side in (x.lhs, x.rhs)]
    return not level


def measure(attribute: Any, known: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """Its depth and its number of parts. `known` has those of earlier aliases, by id."""
    if id(attribute) in known:
        return known[id(attribute)]
    is_type = isinstance(attribute, ParametrizedAttribute)
    inside = attribute.parameters if is_type else attribute.data
    parts = inside.values() if isinstance(inside, Mapping) else inside if isinstance(inside, tuple) else ()
    measures = [measure(part, known) for part in parts if isinstance(part, Attribute)]
    return 1 + max((depth for depth, _ in measures), default=0), 1 + sum(size for _, size in measures)

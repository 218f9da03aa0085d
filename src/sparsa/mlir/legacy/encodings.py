"""Reads the fields that an encoding had in 2022 and 2023."""

import re
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir.affine import AffineMap

from sparsa.formats.encoding import Encoding
from sparsa.formats.syntax import EncodingSyntaxError, parse_encoding
from sparsa.ir.enums import parse_choice

if TYPE_CHECKING:
    from sparsa.ir.syntax.attribute_parser import AttributeParser

_FIELDS = {
    **dict.fromkeys(("dimLevelType", "lvlTypes"), "levels"),
    **dict.fromkeys(("dimOrdering", "higherOrdering", "dimToLvl"), "order"),
    **dict.fromkeys(("pointerBitWidth", "posWidth"), "posWidth"),
    **dict.fromkeys(("indexBitWidth", "crdWidth"), "crdWidth"),
    **dict.fromkeys(("slice", "dimSlices"), "slices"),
}
_LEVEL = re.compile(r"(dense|compressed|loose_compressed|singleton)([-_]hi)?([-_]nu)?([-_]no)?")
_RENAMED = {
    r":\s*block2_4\b": ": structured[2, 4]",
    r":\s*compressed\(([\w\s,]*?),?\s*\bhigh\b\s*\)": r": loose_compressed(\1)",
    r":\s*compressed\(\s*high\s*,": ": loose_compressed(",
}
"""The level types that the first maps had."""


def is_old_encoding(body: str) -> bool:
    """Whether the attribute's text lists its level types apart from its map."""
    return re.search(r"\b(dimLevelType|lvlTypes)\s*=", re.sub(r"//.*", "", body)) is not None


def read_renamed_levels(parser: AttributeParser, body: str) -> Encoding | None:
    """Reads an encoding that has one map, if that has level types under their old names."""
    text = body
    for old, new in _RENAMED.items():
        text = re.sub(old, new, text)
    if text == body:
        return None
    start = parser.pos
    parser.skip(len(body))
    return _parsed(parser, text[1:-1], start)


def _parsed(parser: AttributeParser, respelled: str, start: int) -> Encoding:
    try:
        return parse_encoding(respelled)
    except EncodingSyntaxError as error:
        parser.raise_error(error.cause, start)


def _level(parser: AttributeParser) -> str:
    start, spelled = parser.pos, parser.parse_str_literal()
    if spelled == "compressed24":
        return "structured[2, 4]"
    match = _LEVEL.fullmatch(spelled)
    if match is None:
        parser.raise_error(f"unexpected level type {spelled!r}", start)
    properties = ", ".join(name for name, given in (("nonunique", match[3]), ("nonordered", match[4])) if given)
    return ("loose_" if match[2] else "") + match[1] + (f"({properties})" if properties else "")


def _slice(parser: AttributeParser) -> str:
    bounds = parser.listed("()", lambda: "?" if parser.accept("?") else str(parser.parse_integer()))
    return f" : #sparse_tensor<slice({', '.join(bounds)})>"


def _composed(first: AffineMap, second: AffineMap) -> AffineMap:
    """Both orderings as one map, whichever was written first."""
    return first.compose(second) if len(second.results) == first.num_dims else second.compose(first)


def read_old_encoding(parser: AttributeParser) -> Encoding:
    """Respells the fields as one map, and reads that."""
    start, levels, slices, widths, order = parser.pos, [], [], "", None
    parser.require("<", "{")
    while parser.upcoming != "}":
        field = _FIELDS[parse_choice(parser, tuple(_FIELDS))]
        parser.require("=")
        if field == "levels":
            levels = parser.listed("[]", lambda: _level(parser))
        elif field == "slices":
            slices = parser.listed("[]", lambda: _slice(parser))
        elif field == "order":
            found = parser.parse_attribute()
            if not isinstance(found, AffineMapAttr):
                parser.raise_error("expected an affine map", start)
            order = found.data if order is None else _composed(order, found.data)
        else:
            widths += f", {field} = {parser.parse_integer()}"
        if not parser.accept(","):
            break
    parser.require("}", ">")
    dims = [f"d{dim}" for dim in range(order.num_dims if order else len(levels))]
    stored = [str(result).strip("()") for result in order.results] if order else dims
    if len(stored) != len(levels) or len(slices) not in (0, len(dims)):
        parser.raise_error("the level types, the ordering and the slices of an encoding must agree in number", start)
    declared = ", ".join(dim + bounds for dim, bounds in zip(dims, slices or [""] * len(dims)))
    listed = ", ".join(map(" : ".join, zip(stored, levels)))
    return _parsed(parser, f"map = ({declared}) -> ({listed}){widths}", start)

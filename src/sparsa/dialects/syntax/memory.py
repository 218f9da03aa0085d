"""The custom syntax of constants, selects, globals and the memory accesses that no format describes."""

from __future__ import annotations

from typing import Any

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    IntegerAttr,
    ShapedType,
    StringAttr,
    UnitAttr,
    VectorType,
)
from xdsl.ir import Operation
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.parser import AffineParser, UnresolvedOperand

from sparsa.dialects import types
from sparsa.dialects.attributes import attribute, integer_of, operand_groups, text_of
from sparsa.dialects.enums import parse_choice
from sparsa.dialects.literals import is_literal
from sparsa.dialects.syntax.literals import literal_text
from sparsa.dialects.syntax.parser import Draft, OpParser, Reader
from sparsa.dialects.syntax.printer import OpPrinter, Writer, spaced


def _attributes_and_colon(p: OpParser, draft: Draft) -> None:
    draft.attributes.update(p.parse_optional_attr_dict())
    p.require(":")


def _read_constant(p: OpParser, draft: Draft) -> None:
    draft.attributes.update(p.parse_optional_attr_dict())
    start, value = p.pos, p.parse_attribute()
    if not hasattr(value, "type"):
        p.raise_error("expected a number or a literal", start)
    draft.attributes["value"], draft.types["result"] = value, [getattr(value, "type")]  # noqa: B009


def _write_constant(p: OpPrinter, op: Operation) -> str:
    return spaced(p.attributes(op, ["value"]), p.attribute(attribute(op, "value")))


def _read_select(p: OpParser, draft: Draft) -> None:
    start, operands = p.pos, p.operand_list()
    _attributes_and_colon(p, draft)
    listed = p.type_list()
    if len(operands) != 3 or len(listed) not in (1, 2):
        p.raise_error("expected three operands, and one or two types", start)
    draft.operands.update({name: [x] for name, x in zip(draft.definition.operands, operands)})
    draft.types.update(condition=listed[:-1] or [types.I1], result=listed[-1:])


def _write_select(p: OpPrinter, op: Operation) -> str:
    typed = op.results if op.operands[0].type == types.I1 else op.operands[:2]
    return spaced(p.values(op.operands), p.attributes(op), ":", p.types(typed))


def _read_global(p: OpParser, draft: Draft) -> None:
    if (visibility := p.parse_optional_str_literal()) is not None:
        draft.attributes["sym_visibility"] = StringAttr(visibility)
    if p.accept("constant"):
        draft.attributes["constant"] = UnitAttr()
    draft.attributes["sym_name"] = p.parse_symbol_name()
    p.require(":")
    start = p.pos
    type = draft.attributes["type"] = p.parse_type()
    if type.name != "memref":
        p.raise_error("expected a ranked memref type", start)
    if p.accept("="):
        contents = types.tensor(types.element_of(type), types.shape_of(type))
        draft.attributes["initial_value"] = UnitAttr() if p.accept("uninitialized") else p.literal(contents)
    draft.attributes.update(p.parse_optional_attr_dict())


def _write_global(p: OpPrinter, op: Operation) -> str:
    initial = attribute(op, "initial_value")
    return spaced(
        p.attribute(attribute(op, "sym_visibility")) if "sym_visibility" in op.properties else "",
        "constant" * ("constant" in op.properties),
        f"@{p.identifier(text_of(op, 'sym_name'))} : {p.attribute(attribute(op, 'type'))}",
        "" if initial is None else f"= {literal_text(initial) if is_literal(initial) else 'uninitialized'}",
        p.attributes(op, ["sym_visibility", "constant", "sym_name", "type", "initial_value"]),
    )


def _read_prefetch(p: OpParser, draft: Draft) -> None:
    draft.operands.update(memref=[p.operand()], indices=p.listed("[]", p.operand))
    p.require(",")
    draft.attributes["isWrite"] = IntegerAttr.from_bool(parse_choice(p, ("read", "write")) == "write")
    p.require(",", "locality", "<")
    draft.attributes["localityHint"] = IntegerAttr(p.parse_integer(), types.I32)
    p.require(">", ",")
    draft.attributes["isDataCache"] = IntegerAttr.from_bool(parse_choice(p, ("data", "instr")) == "data")
    _attributes_and_colon(p, draft)
    draft.types["memref"] = [p.parse_type()]


def _write_prefetch(p: OpPrinter, op: Operation) -> str:
    return spaced(
        f"{p.values(op.operands[:1])}[{p.values(op.operands[1:])}],",
        "write," if integer_of(op, "isWrite") else "read,",
        f"locality<{integer_of(op, 'localityHint')}>,",
        "data" if integer_of(op, "isDataCache") else "instr",
        p.attributes(op, list(op.properties)),
        f": {p.types(op.operands[:1])}",
    )


def _read_affine_access(p: OpParser, draft: Draft) -> None:
    """Every value in the subscripts becomes a dimension, unless it is written `symbol(%x)`."""
    dims: list[UnresolvedOperand] = []
    symbols: list[UnresolvedOperand] = []

    def leaf() -> AffineExpr | None:
        if p.accept("symbol"):
            symbols.extend(p.listed("()", p.operand)[:1] or p.raise_error("expected an SSA value"))
            return AffineExpr.symbol(len(symbols) - 1)
        if not p.upcoming.startswith("%"):
            return None
        dims.append(p.operand())
        return AffineExpr.dimension(len(dims) - 1)

    if "value" in draft.definition.operands:
        draft.operands["value"] = [p.operand()]
        p.require(",")
    draft.operands["memref"] = [p.operand()]
    subscripts = p.listed("[]", lambda: AffineParser(p._parser_state)._parse_affine_expr(leaf))
    draft.operands["indices"] = dims + symbols
    draft.attributes["map"] = AffineMapAttr(AffineMap(len(dims), len(symbols), tuple(subscripts)))
    _attributes_and_colon(p, draft)
    draft.types["memref"] = [p.parse_type()]


def _transfer_defaults(base: Any, vector: Any) -> dict[str, Any]:
    rank, lanes = len(base.get_shape()), len(vector.get_shape())
    return {
        "permutation_map": AffineMapAttr(AffineMap.minor_identity(rank, min(lanes, rank))),
        "in_bounds": ArrayAttr([IntegerAttr.from_bool(False)] * lanes),
    }


def _read_transfer(p: OpParser, draft: Draft) -> None:
    writes = "valueToStore" in draft.definition.operands
    if writes:
        draft.operands["valueToStore"] = [p.operand()]
        p.require(",")
    draft.operands.update(base=[p.operand()], indices=p.listed("[]", p.operand))
    if not writes:
        p.require(",")
        draft.operands["padding"] = [p.operand()]
    draft.operands["mask"] = [p.operand()] if p.accept(",") else []
    _attributes_and_colon(p, draft)
    start, listed = p.pos, p.type_list()[:: -1 if writes else 1]
    if len(listed) != 2 or not isinstance(listed[0], ShapedType) or not isinstance(listed[1], VectorType):
        p.raise_error("expected the types of a ranked tensor or memref and of a vector", start)
    draft.types.update({"base": listed[:1], "valueToStore" if writes else "vector": listed[1:]})
    draft.types["result"] = listed[:1] if listed[0].name == "tensor" else []
    draft.attributes = _transfer_defaults(*listed) | draft.attributes


def _write_transfer(p: OpPrinter, op: Operation) -> str:
    groups = operand_groups(op)
    (base,), stored = groups["base"], groups.get("valueToStore", ())
    access = f"{p.values([*stored, base])}[{p.values(groups['indices'])}]"
    rest = p.values([*groups.get("padding", ()), *groups["mask"]])
    defaults = _transfer_defaults(base.type, (stored or op.results)[0].type)
    implied = [name for name, default in defaults.items() if op.properties.get(name) == default]
    typed = [*stored, base] if stored else [base, *op.results]
    return spaced(f"{access}, {rest}" if rest else access, p.attributes(op, implied), ":", p.types(typed))


_TRANSFERS = ("vector.transfer_read", "vector.transfer_write")

READERS: dict[str, Reader] = {
    "arith.constant": _read_constant,
    "arith.select": _read_select,
    "memref.global": _read_global,
    "memref.prefetch": _read_prefetch,
    **dict.fromkeys(("affine.load", "affine.store"), _read_affine_access),
    **dict.fromkeys(_TRANSFERS, _read_transfer),
}
WRITERS: dict[str, Writer] = {
    "arith.constant": _write_constant,
    "arith.select": _write_select,
    "memref.global": _write_global,
    "memref.prefetch": _write_prefetch,
    **dict.fromkeys(_TRANSFERS, _write_transfer),
}

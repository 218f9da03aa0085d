"""The custom syntax of constants, selects, and globals, which no format describes."""

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Operation

from sparsa.ir import types
from sparsa.ir.attributes import attribute, text_of
from sparsa.ir.enums import parse_choice
from sparsa.ir.literals import is_literal
from sparsa.ir.syntax.literals import literal_text
from sparsa.ir.syntax.parser import Draft, OpParser, OpReader
from sparsa.ir.syntax.printer import OpPrinter, OpWriter, spaced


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
    p.attributes_and_colon(draft)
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


def _read_program_global(p: OpParser, draft: Draft) -> None:
    draft.attributes["sym_visibility"] = StringAttr(parse_choice(p, ("public", "private", "nested")))
    if p.accept("mutable"):
        draft.attributes["is_mutable"] = UnitAttr()
    draft.attributes["sym_name"] = p.parse_symbol_name()
    if p.accept("("):
        draft.attributes["value"] = p.parse_attribute()
        p.require(")")
    p.require(":")
    draft.attributes["type"] = p.parse_type()
    draft.attributes.update(p.parse_optional_attr_dict())


def _write_program_global(p: OpPrinter, op: Operation) -> str:
    value = f"({p.attribute(attribute(op, 'value'))})" if "value" in op.properties else ""
    return spaced(
        text_of(op, "sym_visibility") or "public",
        "mutable" * ("is_mutable" in op.properties),
        f"@{p.identifier(text_of(op, 'sym_name'))}{value} : {p.attribute(attribute(op, 'type'))}",
        p.attributes(op, op.properties),
    )


READERS: dict[str, OpReader] = {
    "arith.constant": _read_constant,
    "arith.select": _read_select,
    "memref.global": _read_global,
    "ml_program.global": _read_program_global,
}
WRITERS: dict[str, OpWriter] = {
    "arith.constant": _write_constant,
    "arith.select": _write_select,
    "memref.global": _write_global,
    "ml_program.global": _write_program_global,
}

"""The custom syntax of the vector ops that no format describes."""

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, IntegerAttr, ShapedType, VectorType
from xdsl.ir import Attribute, Block, Operation
from xdsl.ir.affine import AffineMap

from sparsa.ir import types
from sparsa.ir.attributes import operand_groups
from sparsa.ir.registry import op_class
from sparsa.ir.syntax.parser import Draft, OpParser, OpReader
from sparsa.ir.syntax.printer import OpPrinter, OpWriter, spaced


def _transfer_defaults(base: Attribute, vector: Attribute) -> dict[str, Attribute]:
    rank, lanes = len(types.shape_of(base)), len(types.shape_of(vector))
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
    p.attributes_and_colon(draft)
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


def _vector_type(p: OpParser) -> VectorType:
    start, type = p.pos, p.parse_type()
    return type if isinstance(type, VectorType) else p.raise_error("expected a vector type", start)


def _read_to_elements(p: OpParser, draft: Draft) -> None:
    draft.operands["source"] = [p.operand()]
    p.attributes_and_colon(draft)
    type = _vector_type(p)
    draft.types.update(source=[type], elements=[type.element_type] * type.element_count())


def _read_factors(p: OpParser, draft: Draft) -> None:
    start, operands = p.pos, p.operand_list()
    if len(operands) not in (2, 3):
        p.raise_error("expected two factors and an accumulator", start)
    draft.operands.update(lhs=operands[:1], rhs=operands[1:2], acc=operands[2:])
    p.attributes_and_colon(draft)
    draft.types["lhs"] = [_vector_type(p)]
    p.require(",")
    draft.types["rhs"] = [p.parse_type()]


def _read_contract(p: OpParser, draft: Draft) -> None:
    p.trait(draft, "vector.iterator_type")
    _read_factors(p, draft)
    p.require("into")
    draft.types["acc"] = [p.parse_type()]


def _read_outer_product(p: OpParser, draft: Draft) -> None:
    _read_factors(p, draft)
    sides = [*draft.types["lhs"], *draft.types["rhs"]]
    shape = [extent for side in sides if isinstance(side, VectorType) for extent in side.get_shape()]
    draft.types["result"] = [VectorType(types.element_of(sides[0]), shape)]


def _read_mask(p: OpParser, draft: Draft) -> None:
    draft.operands.update(mask=[p.operand()], passthru=[p.operand()] if p.accept(",") else [])
    draft.regions.append(region := p.parse_region())
    if not region.blocks:
        region.add_block(Block())
    last = region.blocks[0].last_op
    if last is None or last.name != "vector.yield":
        region.blocks[0].add_op(op_class("vector.yield").create(operands=last.results if last else ()))
    p.attributes_and_colon(draft)
    draft.types.update(mask=[p.parse_type()], results=p.arrow_types())


_TRANSFERS = ("vector.transfer_read", "vector.transfer_write")
READERS: dict[str, OpReader] = {
    "vector.contract": _read_contract,
    "vector.mask": _read_mask,
    "vector.outerproduct": _read_outer_product,
    "vector.to_elements": _read_to_elements,
    **dict.fromkeys(_TRANSFERS, _read_transfer),
}
WRITERS: dict[str, OpWriter] = dict.fromkeys(_TRANSFERS, _write_transfer)

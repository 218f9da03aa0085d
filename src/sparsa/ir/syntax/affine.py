"""The custom syntax of the affine dialect."""

from functools import partial

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, IntegerAttr
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.parser import UnresolvedOperand

from sparsa.ir import types
from sparsa.ir.attributes import attribute
from sparsa.ir.enums import ATOMIC_KINDS, parse_choice
from sparsa.ir.literals import dense_attribute
from sparsa.ir.syntax.control import read_branches, read_loop_body
from sparsa.ir.syntax.parser import Draft, OpParser, OpReader
from sparsa.ir.syntax.printer import OpPrinter, OpWriter, spaced
from sparsa.ir.syntax.semi_affine import SemiAffineParser
from sparsa.ir.types import INDEX


def _map_operands(p: OpParser) -> list[UnresolvedOperand]:
    return p.listed("()", p.operand) + (p.listed("[]", p.operand) if p.upcoming == "[" else [])


def _read_apply(p: OpParser, draft: Draft) -> None:
    draft.attributes["map"], draft.operands["operands"] = p.parse_attribute(), _map_operands(p)
    draft.attributes.update(p.parse_optional_attr_dict())


def _write_apply(p: OpPrinter, op: Operation) -> str:
    count = attribute(op, "map").data.num_dims
    symbols = f"[{p.values(op.operands[count:])}]" if op.operands[count:] else ""
    applied = f"{p.attribute(attribute(op, 'map'))}({p.values(op.operands[:count])}){symbols}"
    return spaced(applied, p.attributes(op, ["map"]))


def _read_if(p: OpParser, draft: Draft) -> None:
    draft.attributes["condition"], draft.operands["operands"] = p.parse_attribute(), _map_operands(p)
    read_branches(p, draft)


def _read_for(p: OpParser, draft: Draft) -> None:
    counter = p.name()
    for token, prefix, name in (("=", "max", "lowerBound"), ("to", "min", "upperBound")):
        p.require(token)
        p.accept(prefix)
        if p.upcoming.startswith("%"):
            bound, operands = AffineMapAttr(AffineMap(0, 1, (AffineExpr.symbol(0),))), [p.operand()]
        elif (number := p.parse_optional_integer()) is not None:
            bound, operands = AffineMapAttr(AffineMap.constant_map(number)), []
        else:
            bound, operands = p.parse_attribute(), _map_operands(p)
        draft.attributes[f"{name}Map"], draft.operands[f"{name}Operands"] = bound, operands
    draft.attributes["step"] = IntegerAttr(p.parse_integer() if p.accept("step") else 1, INDEX)
    read_loop_body(p, draft, counter, "inits")


class _Expressions:
    """Affine expressions over values. Each value becomes a dimension, unless it is written `symbol(%x)`."""

    def __init__(self, p: OpParser) -> None:
        self._p = p
        self._results: list[AffineExpr] = []
        self._dims: list[UnresolvedOperand] = []
        self._symbols: list[UnresolvedOperand] = []

    def read(self) -> None:
        start = self._p.pos
        self._results.append(SemiAffineParser(self._p._parser_state)._parse_affine_expr(self._leaf))
        self._p.require_shallow(self._results[-1:], start)

    def read_group(self, keyword: str) -> int:
        """One expression, or several after `keyword`. Gives their number."""
        return len(self._p.listed("()", self.read) if self._p.accept(keyword) else [self.read()])

    def _leaf(self) -> AffineExpr | None:
        p = self._p
        if p.accept("symbol"):
            self._symbols.extend(p.listed("()", p.operand)[:1] or p.raise_error("expected an SSA value"))
            return AffineExpr.symbol(len(self._symbols) - 1)
        if not p.upcoming.startswith("%"):
            return None
        self._dims.append(p.operand())
        return AffineExpr.dimension(len(self._dims) - 1)

    def finish(self) -> tuple[Attribute, list[UnresolvedOperand]]:
        """The map and its operands."""
        indexing = AffineMap(len(self._dims), len(self._symbols), tuple(self._results))
        return AffineMapAttr(indexing), self._dims + self._symbols


def _read_access(p: OpParser, draft: Draft) -> None:
    if "value" in draft.definition.operands:
        draft.operands["value"] = [p.operand()]
        p.require(",")
    draft.operands["memref"], subscripts = [p.operand()], _Expressions(p)
    p.listed("[]", subscripts.read)
    draft.attributes["map"], draft.operands["indices"] = subscripts.finish()
    p.attributes_and_colon(draft)
    draft.types["memref"] = [p.parse_type()]


def _read_parallel(p: OpParser, draft: Draft) -> None:
    counters, draft.operands["mapOperands"] = p.listed("()", p.name), []
    for token, keyword, name in (("=", "max", "lowerBounds"), ("to", "min", "upperBounds")):
        p.require(token)
        bounds = _Expressions(p)
        counts = p.listed("()", partial(bounds.read_group, keyword))
        draft.attributes[f"{name}Groups"] = dense_attribute(types.tensor(types.I32, (len(counts),)), counts)
        draft.attributes[f"{name}Map"], operands = bounds.finish()
        draft.operands["mapOperands"] += operands
    steps = p.listed("()", p.parse_integer) if p.accept("step") else [1] * len(counters)
    kinds = p.listed("()", lambda: ATOMIC_KINDS.index(parse_choice(p, ATOMIC_KINDS))) if p.accept("reduce") else []
    for name, numbers in (("steps", steps), ("reductions", kinds)):
        draft.attributes[name] = ArrayAttr([IntegerAttr(number, types.I64) for number in numbers])
    draft.types["results"] = p.arrow_types()
    draft.regions.append(p.region_of(counters, [INDEX] * len(counters)))
    draft.attributes.update(p.parse_optional_attr_dict())


_APPLYING = ("affine.apply", "affine.min", "affine.max")
READERS: dict[str, OpReader] = {
    "affine.for": _read_for,
    "affine.if": _read_if,
    "affine.parallel": _read_parallel,
    **dict.fromkeys(("affine.load", "affine.store"), _read_access),
    **dict.fromkeys(_APPLYING, _read_apply),
}
WRITERS: dict[str, OpWriter] = dict.fromkeys(_APPLYING, _write_apply)

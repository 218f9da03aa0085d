"""The custom syntax of linalg's structured ops."""

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, StringAttr
from xdsl.ir import Attribute, Operation

from sparsa.ir.attributes import attribute
from sparsa.ir.ops.linalg import NAMED
from sparsa.ir.property_kinds import read_list, unfit_property
from sparsa.ir.registry import DEFINITIONS
from sparsa.ir.structured import (
    MalformedOpError,
    default_maps,
    implied_region,
    indexing_maps,
    inputs_and_outputs,
    iterator_types,
)
from sparsa.ir.syntax.parser import Draft, OpParser, OpReader
from sparsa.ir.syntax.printer import OpPrinter, OpWriter, spaced

_TRAIT = ("doc", "indexing_maps", "iterator_types", "library_call")
_LISTS = {"linalg.reduce": "dimensions", "linalg.broadcast": "dimensions", "linalg.transpose": "permutation"}


def _read_operands(p: OpParser, draft: Draft) -> None:
    for token, name in (("ins", "inputs"), ("outs", "outputs")):
        draft.operands[name], draft.types[name] = p.typed_operands() if p.accept(token) else ([], [])


def _operands(p: OpPrinter, op: Operation) -> str:
    groups = zip(("ins", "outs"), inputs_and_outputs(op))
    return " ".join(f"{token}({p.values(group)} : {p.types(group)})" for token, group in groups if group)


def _results(p: OpPrinter, op: Operation) -> str:
    return f"-> {p.result_types(op.results)}" if op.results else ""


def _read_generic(p: OpParser, draft: Draft) -> None:
    p.trait(draft, "linalg.iterator_type")
    _read_operands(p, draft)
    if p.accept("attrs"):
        p.require("=")
        draft.attributes.update(p.parse_optional_attr_dict())
    draft.regions.append(p.parse_region())
    draft.types["results"] = p.arrow_types()


def _write_generic(p: OpPrinter, op: Operation) -> str:
    trait = {name: op.properties[name] for name in _TRAIT if name in op.properties}
    trait["iterator_types"] = ArrayAttr(map(StringAttr, iterator_types(op)))
    rest = p.attributes(op, _TRAIT, "attrs =")
    return spaced(p.dictionary(trait), _operands(p, op), rest, p.region(op.regions[0]), _results(p, op))


def _imply_region(draft: Draft, payload: tuple[str, dict[str, Attribute]] | None = None) -> None:
    def finish(op: Operation) -> None:
        if cause := unfit_property(op, draft.definition):
            raise MalformedOpError(cause)
        op.add_region(implied_region(op, payload))
        if "indexing_maps" in draft.definition.properties:
            op.properties["indexing_maps"] = ArrayAttr(map(AffineMapAttr, indexing_maps(op)))

    draft.finish = finish


def _read_named(p: OpParser, draft: Draft) -> None:
    draft.attributes.update(p.parse_optional_attr_dict())
    for name in ("kind", "indexing_maps"):
        if p.accept(name):
            p.require("=")
            draft.attributes[name] = p.parse_attribute()
    draft.attributes.update(p.parse_optional_attr_dict())
    _read_operands(p, draft)
    if not draft.operands["outputs"]:
        p.raise_error("expected 'ins' and 'outs'")
    draft.attributes.update(p.parse_optional_attr_dict())
    draft.types["results"] = p.arrow_types()
    _imply_region(draft)


def _write_named(p: OpPrinter, op: Operation) -> str:
    leading = [name for name in ("kind", "indexing_maps") if name in op.properties]
    implied = ["indexing_maps"] if op.name != "linalg.contract" and indexing_maps(op) == default_maps(op) else []
    settings = (f"{name} = {p.attribute(op.properties[name])}" for name in leading if name not in implied)
    return spaced(*settings, p.attributes(op, leading), _operands(p, op), _results(p, op))


def _read_inferred(p: OpParser, draft: Draft) -> None:
    """`map`, `reduce`, `transpose` and `broadcast`, whose results have the types of their tensor outputs."""
    name, payload = draft.definition.name, None
    has_body = name in ("linalg.map", "linalg.reduce")
    if has_body and p.accept("{"):
        start, payload = p.pos, (p.parse_identifier(), p.parse_optional_attr_dict())
        if payload[0] not in DEFINITIONS:
            p.unknown_op(payload[0], start)
        p.require("}")
    start = p.pos
    _read_operands(p, draft)
    inputs, outputs = draft.operands["inputs"], draft.operands["outputs"]
    if not outputs or len(inputs if name in _LISTS else outputs) != (len(outputs) if name == "linalg.reduce" else 1):
        p.raise_error(f"'{name}' op has the wrong number of inputs or outputs", start)
    if name in _LISTS:
        p.require(_LISTS[name], "=")
        draft.attributes[_LISTS[name]] = read_list(p)
    draft.attributes.update(p.parse_optional_attr_dict())
    draft.types["results"] = [type for type in draft.types["outputs"] if type.name == "tensor"]
    draft.operands["operands"] = inputs + outputs
    draft.types["operands"] = [*draft.types["inputs"], *draft.types["outputs"]]
    if has_body and payload is None:
        draft.regions.append(p.parse_region(p.listed("()", p.parse_argument)))
        block = draft.regions[0].blocks.first
        if name == "linalg.map" and block and len(block.args) == len(inputs):
            # Before MLIR 22, the body did not see the output.
            block.insert_arg(getattr(draft.types["outputs"][0], "element_type", draft.types["outputs"][0]), len(inputs))
    else:
        _imply_region(draft, payload)


def _write_inferred(p: OpPrinter, op: Operation) -> str:
    key, region = _LISTS.get(op.name, ""), op.regions[0]
    pieces = [_operands(p, op), key and f"{key} = {list(attribute(op, key).get_values())}", p.attributes(op, [key])]
    if op.name in ("linalg.map", "linalg.reduce"):
        pieces += [f"({p.declarations(region.block.args)})", p.region(region, shows_arguments=False)]
    return spaced(*pieces)


_INFERRED = ("linalg.map", *_LISTS)

READERS: dict[str, OpReader] = {
    "linalg.generic": _read_generic,
    **dict.fromkeys(NAMED, _read_named),
    **dict.fromkeys(_INFERRED, _read_inferred),
}
WRITERS: dict[str, OpWriter] = {
    "linalg.generic": _write_generic,
    **dict.fromkeys(NAMED, _write_named),
    **dict.fromkeys(_INFERRED, _write_inferred),
}

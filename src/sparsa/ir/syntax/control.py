"""The custom syntax of modules, functions, loops and branches."""

from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, DictionaryAttr, FunctionType, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.parser import Parser, UnresolvedOperand

from sparsa.ir import types
from sparsa.ir.attributes import attribute, operand_groups, text_of
from sparsa.ir.builder import static_list
from sparsa.ir.literals import dense_attribute
from sparsa.ir.registry import op_class
from sparsa.ir.syntax.parser import Draft, OpParser, OpReader
from sparsa.ir.syntax.printer import OpPrinter, OpWriter, spaced
from sparsa.ir.types import INDEX


def _keyword_attributes(p: OpParser, draft: Draft) -> None:
    if p.accept("attributes"):
        draft.attributes.update(p.parse_optional_attr_dict())


def _read_module(p: OpParser, draft: Draft) -> None:
    if name := p.parse_optional_symbol_name():
        draft.attributes["sym_name"] = name
    _keyword_attributes(p, draft)
    draft.regions.append(p.parse_region())


def _write_module(p: OpPrinter, op: Operation) -> str:
    name = f"@{p.identifier(text_of(op, 'sym_name'))}" if "sym_name" in op.properties else ""
    return spaced(name, p.attributes(op, ["sym_name"], "attributes"), p.region(op.regions[0], shows_arguments=False))


def _read_parameter(p: OpParser) -> tuple[Parser.Argument | None, Attribute, dict[str, Attribute]]:
    argument = p.parse_optional_argument()
    parameter = argument, p.parse_type() if argument is None else argument.type, p.parse_optional_attr_dict()
    p.parse_optional_location()
    return parameter


def _read_function(p: OpParser, draft: Draft) -> None:
    if p.upcoming in ("private", "public", "nested"):
        draft.attributes["sym_visibility"] = StringAttr(p.parse_identifier())
    draft.attributes["sym_name"] = p.parse_symbol_name()
    inputs, outputs = p.listed("()", lambda: _read_parameter(p)), []
    if p.accept("->"):
        outputs = p.listed("()", lambda: _read_parameter(p)) if p.upcoming == "(" else [(None, p.parse_type(), {})]
    draft.attributes["function_type"] = FunctionType.from_lists([x[1] for x in inputs], [x[1] for x in outputs])
    for key, parameters in (("arg_attrs", inputs), ("res_attrs", outputs)):
        if any(marks for *_, marks in parameters):
            draft.attributes[key] = ArrayAttr([DictionaryAttr(marks) for *_, marks in parameters])
    _keyword_attributes(p, draft)
    arguments = [argument for argument, *_ in inputs if argument is not None]
    body = p.parse_optional_region(arguments or None)
    if body is not None and not body.blocks:
        body.add_block(Block())
    draft.regions.append(body or Region())
    p.require_all_defined()


def _write_function(p: OpPrinter, op: Operation) -> str:
    def marked(texts: list[str], key: str) -> str:
        marks = [p.dictionary(entry.data) for entry in attribute(op, key) or ()] or [""] * len(texts)
        return ", ".join(text + spaced(mark) for text, mark in zip(texts, marks))

    signature, entry = attribute(op, "function_type"), op.regions[0].blocks.first
    inputs = [p.declarations([x]) for x in entry.args] if entry else list(map(p.attribute, signature.inputs))
    outputs = marked(list(map(p.attribute, signature.outputs)), "res_attrs")
    is_bare = len(signature.outputs) == 1 and "res_attrs" not in op.properties
    return spaced(
        text_of(op, "sym_visibility").removeprefix("public"),
        f"@{p.identifier(text_of(op, 'sym_name'))}({marked(inputs, 'arg_attrs')})",
        outputs and (f"-> {outputs}" if is_bare else f"-> ({outputs})"),
        p.attributes(op, ["sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs"], "attributes"),
        p.region(op.regions[0], shows_arguments=False) if entry else "",
    )


def read_loop_body(p: OpParser, draft: Draft, counter: Parser.UnresolvedArgument, carried: str) -> None:
    """Reads a loop from `iter_args` on."""
    names, draft.operands[carried] = p.assignments() if p.accept("iter_args") else ([], [])
    draft.types[carried] = draft.types["results"] = p.arrow_types()
    counted = p.parse_type() if p.accept(":") else INDEX
    draft.types["lowerBound"] = [counted]
    draft.regions.append(p.region_of([counter, *names], [counted, *draft.types[carried]]))
    draft.attributes.update(p.parse_optional_attr_dict())


def _read_for(p: OpParser, draft: Draft) -> None:
    if p.accept("unsigned"):
        draft.attributes["unsignedCmp"] = UnitAttr()
    counter = p.name()
    for token, name in (("=", "lowerBound"), ("to", "upperBound"), ("step", "step")):
        p.require(token)
        draft.operands[name] = [p.operand()]
    read_loop_body(p, draft, counter, "initArgs")


def _body(p: OpPrinter, region: Region) -> str:
    return p.region(region, shows_arguments=False, shows_bare_end=False)


def _write_for(p: OpPrinter, op: Operation) -> str:
    counter, *carried = op.regions[0].block.args
    start, end, step = (p.values([bound]) for bound in op.operands[:3])
    return spaced(
        "unsigned" * ("unsignedCmp" in op.properties),
        f"{p.values([counter])} = {start} to {end} step {step}",
        f"iter_args{p.assignments(carried, op.operands[3:])}" if carried else "",
        p.arrow(op),
        "" if counter.type == INDEX else f": {p.types([counter])}",
        _body(p, op.regions[0]),
        p.attributes(op, ["unsignedCmp"]),
    )


def read_branches(p: OpParser, draft: Draft) -> None:
    """What follows a condition."""
    draft.types["results"] = p.arrow_types()
    draft.regions.append(p.parse_region())
    draft.regions.append(p.parse_region() if p.accept("else") else Region())
    draft.attributes.update(p.parse_optional_attr_dict())


def _read_if(p: OpParser, draft: Draft) -> None:
    draft.operands["condition"] = [p.operand()]
    read_branches(p, draft)


def _write_if(p: OpPrinter, op: Operation) -> str:
    then, otherwise = op.regions
    branches = _body(p, then), f"else {_body(p, otherwise)}" if otherwise.blocks else ""
    return spaced(p.values(op.operands), p.arrow(op), *branches, p.attributes(op))


def _read_while(p: OpParser, draft: Draft) -> None:
    names, draft.operands["inits"] = p.assignments() if p.upcoming == "(" else ([], [])
    p.require(":")
    signature = p.parse_function_type()
    draft.types.update(inits=signature.inputs.data, results=signature.outputs.data)
    draft.regions.append(p.region_of(names, signature.inputs.data))
    p.require("do")
    draft.regions.append(p.parse_region())
    _keyword_attributes(p, draft)


def _write_while(p: OpPrinter, op: Operation) -> str:
    before, after = op.regions
    return spaced(
        p.assignments(before.block.args, op.operands) if op.operands else "",
        f": {p.signature(op)} {p.region(before, shows_arguments=False)} do {p.region(after)}",
        p.attributes(op, (), "attributes"),
    )


_PARALLEL_BOUNDS = {"=": "lowerBound", "to": "upperBound", "step": "step", "init": "initVals"}


def _read_parallel(p: OpParser, draft: Draft) -> None:
    counters = p.listed("()", p.name)
    for token, name in _PARALLEL_BOUNDS.items():
        if token != "init" or p.upcoming == token:
            p.require(token)
            draft.operands[name] = p.listed("()", p.operand)
    draft.types["initVals"] = draft.types["results"] = p.arrow_types()
    draft.regions.append(p.region_of(counters, [INDEX] * len(counters)))
    draft.attributes.update(p.parse_optional_attr_dict())


def _write_parallel(p: OpPrinter, op: Operation) -> str:
    groups = operand_groups(op)
    bounds = (f"{token} ({p.values(groups[name])})" for token, name in _PARALLEL_BOUNDS.items() if groups[name])
    counters = f"({p.values(op.regions[0].block.args)})"
    return spaced(counters, *bounds, p.arrow(op), _body(p, op.regions[0]), p.attributes(op))


def _read_forall(p: OpParser, draft: Draft) -> None:
    counters = p.listed("()", p.name)
    draft.attributes.update(
        staticLowerBound=static_list(*[0] * len(counters)), staticStep=static_list(*[1] * len(counters))
    )
    bounds = {"in": "UpperBound"} if p.upcoming == "in" else {"=": "LowerBound", "to": "UpperBound", "step": "Step"}
    for token, name in bounds.items():
        p.require(token)
        draft.operands[f"dynamic{name}"], draft.attributes[f"static{name}"] = p.mixed("()")
    names, draft.operands["outputs"] = p.assignments() if p.accept("shared_outs") else ([], [])
    draft.types["outputs"] = draft.types["results"] = p.arrow_types()
    body = p.region_of([*counters, *names], [*[INDEX] * len(counters), *draft.types["outputs"]])
    if (block := body.blocks.last) and not (block.last_op and block.last_op.name == "scf.forall.in_parallel"):
        block.add_op(op_class("scf.forall.in_parallel").create(regions=[Region(Block())]))
    draft.regions.append(body)
    draft.attributes.update(p.parse_optional_attr_dict())


def _read_in_parallel(p: OpParser, draft: Draft) -> None:
    draft.regions.append(p.parse_region([]))
    draft.attributes.update(p.parse_optional_attr_dict())


def _read_index_switch(p: OpParser, draft: Draft) -> None:
    draft.operands["arg"], cases = [p.operand()], []
    draft.attributes.update(p.parse_optional_attr_dict())
    draft.types["results"] = p.type_list() if p.accept("->") else []
    while p.accept("case"):
        cases.append(p.parse_integer())
        draft.regions.append(p.parse_region())
    p.require("default")
    draft.regions.insert(0, p.parse_region())
    draft.attributes["cases"] = DenseArrayBase.from_list(types.I64, cases)


def _read_switch(p: OpParser, draft: Draft) -> None:
    def destination() -> tuple[list[UnresolvedOperand], list[Attribute]]:
        p.require(":")
        draft.successors.append(p.parse_successor())
        return p.typed_operands() if p.upcoming == "(" else ([], [])

    draft.operands["flag"] = [p.operand()]
    p.require(":")
    draft.types["flag"] = [flag := p.parse_type()]
    p.require(",", "[", "default")
    draft.operands["defaultOperands"], draft.types["defaultOperands"] = destination()
    cases = p.separated(lambda: (p.parse_integer(), *destination())) if p.accept(",") else []
    p.require("]")
    draft.operands["caseOperands"] = [operand for case in cases for operand in case[1]]
    draft.types["caseOperands"] = [type for case in cases for type in case[2]]
    draft.attributes["case_operand_segments"] = DenseArrayBase.from_list(types.I32, [len(case[1]) for case in cases])
    if cases:
        draft.attributes["case_values"] = dense_attribute(types.vector(flag, len(cases)), [case[0] for case in cases])
    draft.attributes.update(p.parse_optional_attr_dict())


READERS: dict[str, OpReader] = {
    "builtin.module": _read_module,
    "func.func": _read_function,
    "scf.for": _read_for,
    "scf.if": _read_if,
    "scf.while": _read_while,
    "scf.parallel": _read_parallel,
    "scf.forall": _read_forall,
    "scf.forall.in_parallel": _read_in_parallel,
    "scf.index_switch": _read_index_switch,
    "cf.switch": _read_switch,
}
WRITERS: dict[str, OpWriter] = {
    "builtin.module": _write_module,
    "func.func": _write_function,
    "scf.for": _write_for,
    "scf.if": _write_if,
    "scf.while": _write_while,
    "scf.parallel": _write_parallel,
}

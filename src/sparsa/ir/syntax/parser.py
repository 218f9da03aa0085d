"""Parses ops. Their custom syntax comes from their definitions, or from a function that fills a `Draft`."""

import bisect
import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NoReturn

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    FileLineColLoc,
    IntAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    UnitAttr,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import DiagnosticException, ParseError

from sparsa.ir import types
from sparsa.ir.control_flow import segments
from sparsa.ir.definition import Definition
from sparsa.ir.diagnostics import end_of_previous_line, error_in, reworded
from sparsa.ir.enums import keyword, keyword_class
from sparsa.ir.registry import DEFINITIONS, op_class
from sparsa.ir.structured import MalformedOpError
from sparsa.ir.syntax.attribute_parser import AttributeParser
from sparsa.ir.syntax.formats import read_format
from sparsa.ir.syntax.nesting import TOO_DEEP
from sparsa.ir.type_rules import derived

_DEFAULT_DIALECTS = ("", "func.", "builtin.", "arith.", "cf.")
"""An op may leave out the first three prefixes, and before 2022 had none of the others."""
_IMPLICIT_TERMINATORS = {
    **dict.fromkeys(("scf.for", "scf.if", "scf.index_switch"), "scf.yield"),
    **dict.fromkeys(("affine.for", "affine.if", "affine.parallel"), "affine.yield"),
    **{f"sparse_tensor.{name}": "sparse_tensor.yield" for name in ("foreach", "iterate", "coiterate")},
    "scf.parallel": "scf.reduce",
    "memref.alloca_scope": "memref.alloca_scope.return",
}


@dataclass
class Draft:
    """What has been read of an op. Operands and types are kept by the names of their groups."""

    definition: Definition
    operands: dict[str, list[UnresolvedOperand]] = field(default_factory=dict)
    types: dict[str, Sequence[Attribute]] = field(default_factory=dict)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list)
    finish: Callable[[Operation], None] | None = None


type OpReader = Callable[[OpParser, Draft], None]


class OpParser(AttributeParser):
    """Reads a module. `spellings` lists the older syntaxes that are tried where today's fails."""

    def __init__(
        self, text: str, filename: str, readers: Mapping[str, OpReader], spellings: Mapping[str, Sequence[Definition]]
    ) -> None:
        self._source, self._filename = text, StringAttr(filename)
        self._readers, self._spellings = readers, spellings
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._first_uses: dict[str, int] = {}

    def module(self) -> ModuleOp:
        """The whole text. Ops outside any module get one around them."""
        try:
            super().__init__(self._source, self._filename.data)
            return self._top_level()
        except ParseError as error:
            position, cause = error.span.start, reworded(error.msg)
            is_missing = cause.startswith(("expected '", "floating point value"))
            position = end_of_previous_line(self._source, position) if is_missing else position
        except RecursionError:
            position, cause = self.pos, TOO_DEEP
        except (DiagnosticException, ValueError, ArithmeticError, NotImplementedError) as error:
            # xDSL's constructors of attributes report bad input in these ways.
            position, cause = self.pos, re.split(r"\n|; use sys", str(error).strip())[0]
        raise error_in(self._source, self._filename.data, *self._place(position), cause)

    def _place(self, position: int) -> tuple[int, int]:
        line = bisect.bisect_right(self._line_starts, position)
        return line, position - self._line_starts[line - 1] + 1

    def _top_level(self) -> ModuleOp:
        ops = []
        while self.upcoming:
            if self.upcoming[0] in "#!":
                self.alias()
            elif self.upcoming == "{-#":
                self.skip_metadata()
            elif (op := self.parse_optional_operation()) is not None:
                ops.append(op)
            else:
                self.raise_error("expected an operation")
        self.require_all_defined()
        return ops[0] if len(ops) == 1 and isinstance(ops[0], ModuleOp) else ModuleOp(ops)

    def require_all_defined(self) -> None:
        """Fails if a value has been used and not yet defined."""
        for name in self.forward_ssa_references:
            self.raise_error(f"use of undeclared SSA value name '%{name}'", self._first_uses[name])

    def parse_optional_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region | None:
        return self.nested("region", partial(super().parse_optional_region, arguments))

    def parse_optional_operation(self) -> Operation | None:
        first = self.upcoming[:1]
        if not first or not (first in '%"_' or first.isalpha()):
            return None
        start, bound = self.pos, self._parse_op_result_list()
        location = FileLineColLoc(self._filename, *map(IntAttr, self._place(self.pos)))
        op = self._generic() if self.upcoming.startswith('"') else self._custom(location)
        op.location = location
        self.parse_optional_location()
        if bound and sum(count for _, count in bound) != len(op.results):
            hint = "; is its '-> type' missing?" * bool(op.regions and not op.results)
            self.raise_error(f"'{op.name}' op has {len(op.results)} results, unlike the names before it{hint}", start)
        taken = 0
        for span, count in bound:
            self._register_ssa_definition(span.text[1:], op.results[taken : taken + count], span)
            taken += count
        if op.name == "builtin.module":
            return self._module_of(op, start)
        return op

    def _module_of(self, op: Operation, start: int) -> ModuleOp:
        if len(op.regions) != 1 or len(op.regions[0].blocks) > 1 or op.operands or op.results:
            self.raise_error("a module has one region of one block, and no operands or results", start)
        region = op.detach_region(0)
        module = ModuleOp(region if region.blocks else [], op.attributes)
        module.properties.update(op.properties)
        module.location = op.location
        return module

    def _generic(self) -> Operation:
        start, name = self.pos, self.parse_str_literal()
        if name not in DEFINITIONS:
            self.unknown_op(name, start)
        operands = self.listed("()", self.operand)
        successors = self.listed("[]", self.parse_successor) if self.upcoming == "[" else []
        properties = self.parse_optional_properties_dict()
        regions = self.listed("()", self.parse_region) if self.upcoming == "(" else []
        attributes = self.parse_optional_attr_dict()
        self.require(":")
        signature = self.parse_function_type()
        values = self._resolve(operands, signature.inputs.data, start)
        return _create(DEFINITIONS[name], values, signature.outputs.data, attributes | properties, regions, successors)

    def _custom(self, location: FileLineColLoc) -> Operation:
        start, spelled = self.pos, self.parse_identifier()
        today = [DEFINITIONS[prefix + spelled] for prefix in _DEFAULT_DIALECTS if prefix + spelled in DEFINITIONS]
        resume, errors = self.pos, []
        for definition in (*today[:1], *self._spellings.get(spelled, ())):
            draft = Draft(definition)
            try:
                if definition.format is not None:
                    read_format(self, draft)
                elif definition.name in self._readers:
                    self._readers[definition.name](self, draft)
                else:
                    self.raise_error(f"'{spelled}' has no custom syntax", start)
                if self.upcoming in (",", "to"):
                    self.raise_error(f"unexpected '{self.upcoming}' after the end of '{spelled}'")
            except ParseError as error:
                errors.append(error)
                self._resume_from(resume)
            else:
                return self._build(draft, start, location)
        if not errors:
            self.unknown_op(spelled, start)
        raise max(errors, key=lambda error: error.span.start)

    def _build(self, draft: Draft, start: int, location: FileLineColLoc) -> Operation:
        definition, known = draft.definition, draft.types
        values: list[SSAValue] = []
        for name, entry in definition.operands.items():
            operands = draft.operands.setdefault(name, [])
            if name not in known:
                implied = entry.rule and derived(entry.rule, known, draft.attributes)
                known[name] = [implied or self.type_of(operand) for operand in operands]
            values += self._resolve(operands, known[name], start)
        for name, entry in definition.results.items():
            if name not in known and not entry.count:
                implied = derived(entry.rule or "", known, draft.attributes)
                if implied is None:
                    self.raise_error(f"'{definition.name}' op cannot take operands of these types", start)
                known[name] = [implied]
        if definition.has_segments:
            draft.attributes.update(segments(*(len(draft.operands[name]) for name in definition.operands)))
        result_types = [type for name in definition.results for type in known.get(name, ())]
        op = _create(definition, values, result_types, draft.attributes, draft.regions, draft.successors)
        op.location = location
        if definition.name in _IMPLICIT_TERMINATORS:
            _terminate(op, _IMPLICIT_TERMINATORS[definition.name])
        try:
            if draft.finish:
                draft.finish(op)
        except MalformedOpError as error:
            self.raise_error(f"'{op.name}' op {error}", start)
        return op

    def unknown_op(self, name: str, start: int) -> NoReturn:
        """Fails, with the nearest names."""
        near = [x for x in DEFINITIONS if x.endswith(f".{name}")]
        near = near or difflib.get_close_matches(name, DEFINITIONS, 2, 0.9)
        hint = f"; did you mean {' or '.join(near)}?" if near else ""
        self.raise_error(f"the operation '{name}' is unknown or not supported{hint}", start)

    def type_of(self, operand: UnresolvedOperand) -> Attribute:
        """The type of a value that has been defined."""
        values = self.ssa_values.get(operand.operand_name, ())
        if operand.index >= len(values):
            self.raise_error(f"use of undeclared SSA value name '{operand.span.text}'", operand.span)
        return values[operand.index].type

    def _resolve(
        self, operands: Sequence[UnresolvedOperand], listed: Sequence[Attribute], start: int
    ) -> list[SSAValue]:
        if len(operands) != len(listed):
            self.raise_error(f"there are {len(operands)} operands for {len(listed)} types", start)
        for operand in operands:
            if operand.operand_name not in self.ssa_values and operand.operand_name not in self.forward_ssa_references:
                self._first_uses[operand.operand_name] = operand.span.start
        return [self.resolve_operand(operand, type) for operand, type in zip(operands, listed)]

    def operand(self) -> UnresolvedOperand:
        """A `%name`."""
        return self.parse_unresolved_operand("expected an SSA value, such as %x")

    def operand_list(self) -> list[UnresolvedOperand]:
        """Any number of operands, without brackets."""
        return self.separated(self.operand) if self.upcoming.startswith("%") or self.upcoming.isdigit() else []

    def type_list(self) -> list[Attribute]:
        """Any number of types, without brackets."""
        first = self.parse_optional_type()
        return [] if first is None else [first, *(self.separated(self.parse_type) if self.accept(",") else ())]

    def arrow_types(self) -> list[Attribute]:
        """`-> a`, `-> (a, b)` or nothing."""
        if not self.accept("->"):
            return []
        return self.listed("()", self.parse_type) if self.upcoming == "(" else [self.parse_type()]

    def typed_operands(self) -> tuple[list[UnresolvedOperand], list[Attribute]]:
        """`(%a, %b : a, b)` or `()`."""
        self.require("(")
        operands = self.operand_list()
        listed = self.type_list() if self.accept(":") else []
        self.require(")")
        return operands, listed

    def trait(self, draft: Draft, iterator_kind: str) -> None:
        """The dictionary with a kernel's maps and loops. Loops that are strings become keywords of this kind."""
        start, trait = self.pos, self.parse_attribute()
        if not isinstance(trait, DictionaryAttr):
            self.raise_error("expected a dictionary with indexing_maps and iterator_types", start)
        draft.attributes.update(trait.data)
        listed, choices = trait.data.get("iterator_types"), keyword_class(iterator_kind).choices
        if isinstance(listed, ArrayAttr):
            words = {StringAttr(word): keyword(iterator_kind, word) for word in choices}
            draft.attributes["iterator_types"] = ArrayAttr([words.get(x) or x for x in listed.data])

    def attributes_and_colon(self, draft: Draft) -> None:
        """What stands between most ops' operands and their types."""
        draft.attributes.update(self.parse_optional_attr_dict())
        self.require(":")

    def name(self) -> Parser.UnresolvedArgument:
        """The `%name` of a block argument whose type is given elsewhere."""
        return self.parse_argument(expect_type=False)

    def assignments(self) -> tuple[list[Parser.UnresolvedArgument], list[UnresolvedOperand]]:
        """`(%argument = %value, ...)`."""
        pairs = self.listed("()", lambda: (self.name(), self.require("="), self.operand()))
        return [pair[0] for pair in pairs], [pair[2] for pair in pairs]

    def region_of(self, names: Sequence[Parser.UnresolvedArgument], listed: Sequence[Attribute]) -> Region:
        """A region whose arguments were named before it."""
        if len(names) != len(listed):
            self.raise_error(f"there are {len(names)} block arguments for {len(listed)} types")
        return self.parse_region([name.resolve(type) for name, type in zip(names, listed)] or None)

    def mixed(self, brackets: str) -> tuple[list[UnresolvedOperand], Attribute]:
        """A list of integers and operands, as its operands and its static entries."""
        entries = self.listed(
            brackets, lambda: self.operand() if self.upcoming.startswith("%") else self.parse_integer()
        )
        static = [entry if isinstance(entry, int) else DYNAMIC_INDEX for entry in entries]
        return [x for x in entries if not isinstance(x, int)], DenseArrayBase.from_list(types.I64, static)


def _create(
    definition: Definition,
    operands: Sequence[SSAValue],
    result_types: Sequence[Attribute],
    attributes: Mapping[str, Attribute],
    regions: Sequence[Region],
    successors: Sequence[Block],
) -> Operation:
    """Sorts the attributes into properties and the rest."""
    properties, rest = {}, {}
    for spelled, value in attributes.items():
        name = "operandSegmentSizes" if spelled == "operand_segment_sizes" else spelled
        if name == "disjoint" and isinstance(value, IntegerAttr):  # MLIR prints this unit property as a flag.
            properties |= {name: UnitAttr()} if value.value.data else {}
        elif name in definition.properties or (name == "operandSegmentSizes" and definition.has_segments):
            properties[name] = value
        elif name != "linalg.memoized_indexing_maps":
            rest[name] = value
    return definition.op_class.create(
        operands=operands,
        result_types=result_types,
        properties=properties,
        attributes=rest,
        regions=regions,
        successors=successors,
    )


def _terminate(op: Operation, name: str) -> None:
    for region in op.regions:
        if not region.blocks and (region is op.regions[0] or not op.name.endswith(".if")):
            region.add_block(Block())
        block = region.blocks.last
        if block and not (block.last_op and block.last_op.has_trait(IsTerminator)):
            block.add_op(op_class(name).create(location=op.location))

r"""Custom syntax from a format, for reading and for writing. Words are separated by spaces.

| Word | Meaning |
|---|---|
| `$name` | operands, a property, regions or a successor; a unit property is its name, or `$name:keyword` |
| `type($name)`, `type(results)`, `functional` | the types of one group, of all results, or `(operands) -> results` |
| `arrow($name)` | `-> (types)` of a group of results, unless there are none |
| `attr` | the attributes and properties that appear nowhere else |
| `mixed($operands,$static)`, `basis(...)` | a list of integers and operands, in brackets or in parentheses |
| `levels($low,$high)` | a range of levels |
| `{{ a \|\| b }}` | `a` if its first word comes next, or if its first variable is present; else `b`, if given |
| `\n` | a line break |
| anything else | itself |
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import IntegerAttr, UnitAttr
from xdsl.ir import Attribute, Operation, Region

from sparsa.ir import types
from sparsa.ir.attributes import integer_of, operand_groups, result_groups
from sparsa.ir.definition import Declaration, Definition, grouped
from sparsa.ir.opaque_types import levels_text, parse_levels
from sparsa.ir.property_kinds import kind_named

if TYPE_CHECKING:
    from sparsa.ir.syntax.parser import Draft, OpParser
    from sparsa.ir.syntax.printer import OpPrinter


_BRACKETS = {"mixed": "[]", "basis": "()"}


@dataclass(frozen=True)
class _Word:
    kind: str
    names: tuple[str, ...] = ()
    text: str = ""
    then: tuple[_Word, ...] = ()
    otherwise: tuple[_Word, ...] = ()


def _words(definition: Definition, remaining: Iterator[str]) -> tuple[tuple[_Word, ...], str]:
    """The words up to the end of a branch, and what ended it."""
    words = []
    for text in remaining:
        names = tuple(re.findall(r"\$(\w+)", text))
        if text in ("}}", "||"):
            return tuple(words), text
        if text == "{{":
            then, closer = _words(definition, remaining)
            otherwise = _words(definition, remaining)[0] if closer == "||" else ()
            words.append(_Word("optional", then=then, otherwise=otherwise))
        elif text.startswith("$"):
            (name,), tables = names, ("operands", "properties", "regions", "successors")
            kind = next(table for table in tables if name in getattr(definition, table))
            is_unit = kind == "properties" and definition.properties[name].kind == "unit"
            words.append(_Word("unit" if is_unit else kind, names, text.partition(":")[2] or name))
        elif names or text in ("attr", "functional", "type(results)", r"\n"):
            words.append(_Word(text.partition("($")[0], names))
        else:
            words.append(_Word("literal", text=text))
    return tuple(words), ""


@cache
def _compiled(definition: Definition) -> tuple[tuple[_Word, ...], frozenset[str]]:
    """The words, and the names that they mention."""
    text = definition.format or ""
    return _words(definition, iter(text.split()))[0], frozenset(re.findall(r"\$(\w+)", text))


def read_format(parser: OpParser, draft: Draft) -> None:
    """Reads what follows the op's name."""
    _read(parser, draft, _compiled(draft.definition)[0])


def _read(parser: OpParser, draft: Draft, words: Sequence[_Word]) -> None:
    definition = draft.definition
    for word in words:
        name = word.names[0] if word.names else ""
        match word.kind:
            case "literal":
                parser.require(word.text)
            case "operands":
                is_list = definition.operands[name].count == "*"
                draft.operands[name] = parser.operand_list() if is_list else [parser.operand()]
            case "type":
                is_list = (definition.operands.get(name) or definition.results[name]).count == "*"
                draft.types[name] = parser.type_list() if is_list else [parser.parse_type()]
            case "arrow":
                draft.types[name] = parser.arrow_types()
            case "attr":
                draft.attributes.update(parser.parse_optional_attr_dict())
            case "optional":
                first = word.then[0]
                is_taken = parser.upcoming[:1] == "%" if first.kind == "operands" else parser.upcoming == first.text
                _read(parser, draft, word.then if is_taken else word.otherwise)
                if is_taken:
                    draft.regions += [Region() for skipped in word.otherwise if skipped.kind == "regions"]
            case "unit" if parser.accept(word.text):
                draft.attributes[name] = UnitAttr()
            case "properties":
                draft.attributes[name] = kind_named(definition.properties[name].kind).read(parser)
            case "regions" if not definition.regions[name].count:
                draft.regions.append(parser.parse_region())
            case "regions" if parser.upcoming == "{":
                draft.regions += parser.separated(parser.parse_region)
            case "successors":
                draft.successors.append(parser.parse_successor())
            case "mixed" | "basis":
                draft.operands[name], draft.attributes[word.names[1]] = parser.mixed(_BRACKETS[word.kind])
            case "levels":
                draft.attributes.update(zip(word.names, (IntegerAttr(x, types.INDEX) for x in parse_levels(parser))))
            case "type(results)":
                _assign(parser, draft, definition.results, parser.type_list())
            case "functional":
                signature = parser.parse_function_type()
                _assign(parser, draft, definition.operands, signature.inputs.data)
                _assign(parser, draft, definition.results, signature.outputs.data)


def _assign(parser: OpParser, draft: Draft, entries: Mapping[str, Declaration], listed: Sequence[Attribute]) -> None:
    groups = grouped(entries, listed)
    if groups is None:
        parser.raise_error(f"'{draft.definition.name}' op has the wrong number of types")
    draft.types.update(groups)


class _Writing:
    def __init__(self, printer: OpPrinter, op: Operation, definition: Definition) -> None:
        self.printer, self.op, self.definition = printer, op, definition
        self.values = result_groups(op) | operand_groups(op)

    def is_present(self, word: _Word) -> bool:
        name = word.names[0]
        if word.kind in ("unit", "properties"):
            # A `vector.print` of nothing would take the next op's result for its operand.
            is_alone = name == "punctuation" and not self.op.operands and len(self.op.properties) == 1
            return is_alone or not self.printer.is_default(self.op, name)
        return bool(self.values[name])

    def pieces(self, words: Sequence[_Word]) -> Iterator[str]:
        for word in words:
            if word.kind == "optional":
                is_taken = self.is_present(next(inner for inner in word.then if inner.names))
                yield from self.pieces(word.then if is_taken else word.otherwise)
            else:
                yield self.piece(word)

    def piece(self, word: _Word) -> str:
        printer, op, definition = self.printer, self.op, self.definition
        name = word.names[0] if word.names else ""
        match word.kind:
            case "operands":
                return printer.values(self.values[name])
            case "type":
                return printer.types(self.values[name])
            case "arrow":
                return printer.arrow(op)
            case "attr":
                return printer.attributes(op, _compiled(definition)[1])
            case "unit":
                return word.text if name in op.properties else ""
            case "properties":
                return kind_named(definition.properties[name].kind).write(printer.attribute, op.properties[name])
            case "regions":
                start = list(definition.regions).index(name)
                regions = op.regions[start : None if definition.regions[name].count else start + 1]
                shows_bare_end = op.name != "sparse_tensor.foreach"
                return ", ".join(printer.region(region, shows_bare_end=shows_bare_end) for region in regions)
            case "successors":
                return printer.label(op.successors[list(definition.successors).index(name)])
            case "mixed" | "basis":
                return printer.mixed(op, self.values[name], word.names[1]).join(_BRACKETS[word.kind])
            case "levels":
                return levels_text(*(integer_of(op, bound) for bound in word.names))
            case "type(results)":
                return printer.types(op.results)
            case "functional":
                return printer.signature(op)
            case r"\n":
                return printer.newline(1)
        return word.text


def write_format(printer: OpPrinter, op: Operation, definition: Definition) -> str:
    """What follows the op's name."""
    text, last = [], "a"
    for piece in filter(None, _Writing(printer, op, definition).pieces(_compiled(definition)[0])):
        hugs = piece[0] in ",)]> \n" or last in "([< " or (piece[0] in "([<" and last.isalnum())
        is_spaced = not text and piece[0] in "<["
        text.append(piece if hugs and not is_spaced else " " + piece)
        last = piece[-1]
    return "".join(text)

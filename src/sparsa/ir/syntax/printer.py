"""Writes a module as text. Values are numbered, and maps and encodings get aliases, as in MLIR's output."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from io import StringIO
from typing import Any

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    UnitAttr,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr, AffineMap
from xdsl.printer import Printer

from sparsa.ir import types
from sparsa.ir.attributes import static_entries
from sparsa.ir.definition import SEGMENTS
from sparsa.ir.encoding_attr import EncodingAttr
from sparsa.ir.enums import KeywordAttr
from sparsa.ir.literals import MissingResourceAttr, PackedAttr
from sparsa.ir.opaque_types import AnnotationAttr
from sparsa.ir.registry import DEFINITIONS
from sparsa.ir.syntax.formats import write_format
from sparsa.ir.syntax.literals import float_text, literal_text

type OpWriter = Callable[[OpPrinter, Operation], str]
"""Gives what follows the op's name."""

_IDENTIFIER = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)
_SHORT_NAMES = {"builtin.module": "module", "func.return": "return", "func.call": "call"}


def expression_text(expression: AffineExpr, is_factor: bool = False) -> str:
    """An affine expression, with no more parentheses than precedence needs."""
    if not isinstance(expression, AffineBinaryOpExpr):
        return str(expression)
    is_sum = expression.kind is AffineBinaryOpKind.Add
    left, right = (expression_text(side, not is_sum) for side in (expression.lhs, expression.rhs))
    text = f"{left} {expression.kind.get_token()} {right}"
    return f"({text})" if is_factor else text


def _map_text(indexing: AffineMap) -> str:
    dims = ", ".join(f"d{dim}" for dim in range(indexing.num_dims))
    symbols = f"[{', '.join(f's{x}' for x in range(indexing.num_symbols))}]" if indexing.num_symbols else ""
    return f"affine_map<({dims}){symbols} -> ({', '.join(map(expression_text, indexing.results))})>"


class _AttributePrinter(Printer):
    aliases: dict[str, dict[str, str]]

    def _alias(self, stem: str, text: str) -> None:
        table = self.aliases[stem]
        self.print_string(table.setdefault(text, f"#{stem}{len(table) or ''}"))

    def print_attribute(self, attribute: Any) -> None:
        if isinstance(attribute, EncodingAttr):
            self._alias("sparse", f"#{attribute.name}<{attribute.data}>")
        elif isinstance(attribute, AffineMapAttr):
            self._alias("map", _map_text(attribute.data))
        elif isinstance(attribute, KeywordAttr) and attribute.is_bare():
            self.print_string(f"#{attribute.name.replace('.', '<')} {attribute.data}>")
        elif isinstance(attribute, PackedAttr | DenseIntOrFPElementsAttr):
            self.print_string(f"{literal_text(attribute)} : ")
            self.print_attribute(attribute.type)
        elif isinstance(attribute, AnnotationAttr):
            attribute.print_parameter(self)
        elif isinstance(attribute, MissingResourceAttr):
            self.print_string(attribute.name)
            attribute.print_parameter(self)
        elif isinstance(attribute, ArrayAttr) and all(getattr(x, "type", None) == types.I64 for x in attribute.data):
            self.print_string(str([x.value.data for x in attribute.data]))
        else:
            super().print_attribute(attribute)

    def print_float(self, value: float, type: Any) -> None:
        self.print_string(float_text(value, type))


class OpPrinter:
    """Writes ops. One with neither a format nor a writer is written in generic syntax."""

    def __init__(self, writers: Mapping[str, OpWriter], is_generic: bool) -> None:
        self._writers, self._is_generic = writers, is_generic
        self._aliases: dict[str, dict[str, str]] = {"map": {}, "sparse": {}}
        self._spelled: dict[int, tuple[Attribute, str]] = {}
        self._names: dict[SSAValue | Block, str] = {}
        self._depth = 0

    def module(self, module: ModuleOp) -> str:
        """The aliases, then the module."""
        self._number(module, {})
        body = self._op(module)
        aliases = [f"{alias} = {text}\n" for table in self._aliases.values() for text, alias in table.items()]
        return "".join(aliases) + body + "\n"

    def _number(self, op: Operation, counters: dict[str, Any]) -> None:
        def fresh(stem: str) -> str:
            number = next(counters.setdefault(stem, itertools.count()))
            return f"%{stem}{number}" if stem in ("", "arg") else f"%{stem}_{number - 1}" if number else f"%{stem}"

        if op.results:
            name = fresh("" if self._is_generic else _stem(op))
            self._names.update({x: f"{name}#{x.index}" if len(op.results) > 1 else name for x in op.results})
        for region in op.regions:
            for number, block in enumerate(region.blocks):
                self._names[block] = f"^bb{number}"
                self._names.update({argument: fresh("arg") for argument in block.args})
                for inner in block.ops:
                    self._number(inner, {} if inner.name == "func.func" else counters)

    def _op(self, op: Operation) -> str:
        definition, count = DEFINITIONS[op.name], len(op.results)
        bound = self._names[op.results[0]].partition("#")[0] + f":{count}" * (count > 1) + " = " if count else ""
        parent = op.parent_op()
        name = _SHORT_NAMES.get(op.name, op.name) if parent is None or parent.name == "func.func" else op.name
        if not self._is_generic and definition.format is not None:
            return bound + name + write_format(self, op, definition)
        if not self._is_generic and op.name in self._writers:
            return bound + name + self._writers[op.name](self, op).rstrip()
        pieces = [
            f'{bound}"{op.name}"({self.values(op.operands)})'
            + (f"[{', '.join(map(self.label, op.successors))}]" if op.successors else ""),
            f"<{self.dictionary(op.properties)}>" if op.properties else "",
            f"({', '.join(map(self.region, op.regions))})" if op.regions else "",
            self.dictionary(op.attributes),
            f": {self.signature(op)}",
        ]
        return " ".join(filter(None, pieces))

    def newline(self, extra: int = 0) -> str:
        """A line break and the current indentation."""
        return "\n" + "  " * (self._depth + extra)

    def region(self, region: Region, shows_arguments: bool = True, shows_bare_end: bool = True) -> str:
        """A region in braces. Without `shows_bare_end`, a terminator that carries nothing is left out."""
        lines = ["{"]
        for block in region.blocks:
            if block is not region.blocks.first or (shows_arguments and (block.args or not block.first_op)):
                arguments = f"({self.declarations(block.args)})" if block.args else ""
                lines.append(f"{self.newline()}{self.label(block)}{arguments}:")
            self._depth += 1
            for op in block.ops:
                if shows_bare_end or op is not block.last_op or op.operands or op.attributes:
                    lines.append(self.newline() + self._op(op))
            self._depth -= 1
        return "".join(lines) + self.newline() + "}"

    def attribute(self, attribute: Attribute) -> str:
        """A type or an attribute, in full."""
        if id(attribute) not in self._spelled:
            printer = _AttributePrinter(stream=(stream := StringIO()))
            printer.aliases = self._aliases
            printer.print_attribute(attribute)
            self._spelled[id(attribute)] = attribute, stream.getvalue()
        return self._spelled[id(attribute)][1]

    def identifier(self, name: str) -> str:
        """The name of an attribute or a symbol, in quotes if it needs them."""
        return name if _IDENTIFIER.fullmatch(name) else self.attribute(StringAttr(name))

    def dictionary(self, entries: Mapping[str, Attribute]) -> str:
        """Attributes in braces, or nothing if there are none."""
        pairs = [
            self.identifier(name) + ("" if isinstance(value, UnitAttr) else f" = {self.attribute(value)}")
            for name, value in sorted(entries.items())
        ]
        return f"{{{', '.join(pairs)}}}" if pairs else ""

    def is_default(self, op: Operation, name: str) -> bool:
        """Whether the property is absent, or as good as absent."""
        default: Any = DEFINITIONS[op.name].defaults.get(name)
        found: Any = op.properties.get(name)
        return found is None or (default is not None and found.data == default.data)

    def attributes(self, op: Operation, shown: Collection[str] = (), keyword: str = "") -> str:
        """The attributes, and the properties that are not `shown` elsewhere."""
        hidden = [name for name in op.properties if name in shown or name == SEGMENTS or self.is_default(op, name)]
        text = self.dictionary({k: v for k, v in (op.attributes | op.properties).items() if k not in hidden})
        return f"{keyword} {text}" if keyword and text else text

    def share_names(self, models: Iterable[SSAValue], values: Iterable[SSAValue]) -> None:
        """For arguments of several regions that the syntax declares once."""
        self._names.update({value: self._names[model] for model, value in zip(models, values)})

    def label(self, block: Block) -> str:
        """Its name as a successor."""
        return self._names[block]

    def values(self, values: Iterable[SSAValue]) -> str:
        """Their names."""
        return ", ".join(self._names[value] for value in values)

    def types(self, values: Iterable[SSAValue]) -> str:
        """Their types."""
        return ", ".join(self.attribute(value.type) for value in values)

    def declarations(self, values: Iterable[SSAValue]) -> str:
        """Each name with its type."""
        return ", ".join(f"{self._names[value]}: {self.attribute(value.type)}" for value in values)

    def assignments(self, arguments: Iterable[SSAValue], values: Iterable[SSAValue]) -> str:
        """`(%argument = %value, ...)`."""
        return f"({', '.join(f'{self._names[x]} = {self._names[y]}' for x, y in zip(arguments, values))})"

    def result_types(self, values: Sequence[SSAValue]) -> str:
        """The types of results, in parentheses unless there is just one."""
        return self.types(values) if len(values) == 1 else f"({self.types(values)})"

    def arrow(self, op: Operation) -> str:
        """`-> (result types)`, or nothing."""
        return f"-> ({self.types(op.results)})" if op.results else ""

    def signature(self, op: Operation) -> str:
        """`(operand types) -> result types`."""
        return f"({self.types(op.operands)}) -> {self.result_types(op.results)}"

    def mixed(self, op: Operation, operands: Iterable[SSAValue], static: str) -> str:
        """The list of integers `static`, with `operands` in its gaps."""
        remaining = iter(operands)
        entries = (self._names[next(remaining)] if x is None else str(x) for x in static_entries(op, static))
        return ", ".join(entries)


def spaced(*pieces: str) -> str:
    """Each piece that is not empty, after a space."""
    return "".join(f" {piece}" for piece in pieces if piece)


def _stem(op: Operation) -> str:
    if op.name != "arith.constant":
        return ""
    value = op.properties["value"]
    if not isinstance(value, IntegerAttr):
        return "cst"
    if value.type == types.I1:
        return "true" if value.value.data else "false"
    return f"c{value.value.data}" + ("" if value.type == types.INDEX else f"_i{types.bit_width(value.type)}")

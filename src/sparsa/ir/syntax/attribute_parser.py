"""xDSL's parser, with the types and attributes that it lacks or misreads."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import (
    AffineMapAttr,
    FloatAttr,
    IntegerAttr,
    LocationAttr,
    MemRefType,
    TensorType,
    UnknownLoc,
)
from xdsl.ir import Attribute, Data, TypeAttribute
from xdsl.ir.affine import AffineExpr, AffineMap, AffineSet
from xdsl.parser import Parser, ParserState
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Input, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRTokenKind

from sparsa.errors import FormatError
from sparsa.formats.encoding import Encoding
from sparsa.formats.syntax import EncodingSyntaxError, parse_encoding
from sparsa.ir import enums, opaque_types, types
from sparsa.ir.encoding_attr import EncodingAttr
from sparsa.ir.syntax.literals import BODY, LiteralError, read_literal
from sparsa.ir.syntax.nesting import DEEPEST_NESTING, MOST_PARTS, TOO_DEEP, are_shallow, measure
from sparsa.ir.syntax.resources import METADATA, find_resources, read_resource
from sparsa.ir.syntax.semi_affine import SemiAffineParser
from sparsa.ir.syntax.supported_types import problem_with, with_strides

_CLASSES: dict[str, type[Data[Any]]] = {
    kind.name: kind
    for kind in (
        enums.FastMathAttr,
        opaque_types.PointerType,
        opaque_types.StructType,
        opaque_types.ArrayType,
        opaque_types.StorageSpecifierType,
        opaque_types.IterSpaceType,
        opaque_types.IteratorType,
    )
}
_SCALARS: dict[str, Any] = {
    "index": types.INDEX,
    **{"i1": types.I1, "i8": types.I8, "i32": types.I32, "i64": types.I64, "f32": types.F32, "f64": types.F64},
}
_ANNOTATING_DIALECTS = ("dlti", "llvm")
"""Their attributes tell later stages about the target, and never change what a program computes here."""
_LITERALS = ("dense", "sparse", "dense_resource")
_SIMPLE_TYPE = re.compile(r"(?:tensor|memref|vector|complex)<[^<>\n]*>")
_ENCODING_BODY = re.compile(r"<\s*\{(?:[^{}/]++|//[^\n]*+|\{[^{}]*+\})*+\}\s*>")


class _Lexer(MLIRLexer):
    # xDSL's own pattern takes exponential time on a string that is never closed.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')

    def _lex_string_literal(self, start_pos: int) -> Any:
        """Every string is text, also one with escaped bytes past ASCII."""
        return Token(MLIRTokenKind.STRING_LIT, super()._lex_string_literal(start_pos).span)


class AttributeParser(Parser):
    """Reads types and attributes. It knows those of the dialects itself, so it loads none of xDSL's dialects."""

    def __init__(self, text: str, filename: str) -> None:
        super().__init__(Context(), "", filename)
        self._resume_from(ParserState(_Lexer(Input(text, filename))))
        self.text = text
        self._types: dict[str, TypeAttribute] = dict(_SCALARS)
        self._depths = {"attribute": 0, "type": 0, "region": 0}
        self._aliases: dict[int, tuple[int, int]] = {}

    @property
    def upcoming(self) -> str:
        """The text of the next token."""
        return self._current_token.text

    def accept(self, token: str) -> bool:
        """Consumes `token` if it comes next."""
        return self.parse_optional_characters(token) is not None

    def require(self, *tokens: str) -> None:
        """Consumes these tokens."""
        for token in tokens:
            if not self.accept(token):
                self.raise_error(f"expected '{token}'")

    def skip(self, count: int) -> None:
        """Steps over this many characters, from the start of the next token on."""
        self._resume_from(self.pos + count)

    def separated[T](self, item: Callable[[], T]) -> list[T]:
        """One or more items with commas between them."""
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def listed[T](self, brackets: str, item: Callable[[], T]) -> list[T]:
        """Any number of items in these brackets."""
        self.require(brackets[0])
        items = [] if self.upcoming == brackets[1] else self.separated(item)
        self.require(brackets[1])
        return items

    def nested[T](self, kind: str, item: Callable[[], T]) -> T:
        """Reads one level further down."""
        if self._depths[kind] >= DEEPEST_NESTING:
            self.raise_error(TOO_DEEP)
        self._depths[kind] += 1
        try:
            return item()
        finally:
            self._depths[kind] -= 1

    def require_shallow(self, expressions: Iterable[AffineExpr], start: int) -> None:
        """Fails if the expressions, which were read from `start` on, nest too deeply."""
        if not are_shallow(expressions):
            self.raise_error(TOO_DEEP, start)

    def parse_affine_map(self) -> AffineMap:
        start, indexing = self.pos, SemiAffineParser(self._parser_state).parse_affine_map()
        self.require_shallow(indexing.results, start)
        return indexing

    def parse_affine_set(self) -> AffineSet:
        start, points = self.pos, SemiAffineParser(self._parser_state).parse_affine_set()
        self.require_shallow((side for x in points.constraints for side in (x.lhs, x.rhs)), start)
        return points

    def alias(self) -> None:
        """Reads the definition of an alias."""
        start, name = self.pos, self.upcoming
        if name in self.attribute_aliases:
            self.raise_error(f"redefinition of the alias '{name}'")
        self.require(name, "=")
        self.accept("type")  # As was written until 2022.
        value = self.attribute_aliases[name] = self.parse_attribute()
        depth, size = self._aliases[id(value)] = measure(value, self._aliases)
        if depth > DEEPEST_NESTING or size > MOST_PARTS:
            self.raise_error(TOO_DEEP if size <= MOST_PARTS else f"an alias may have at most {MOST_PARTS} parts", start)

    def parse_optional_type(self) -> TypeAttribute | None:
        """A program repeats few types many times, so each spelling is parsed once."""
        start = self.pos
        match = _SIMPLE_TYPE.match(self.text, start)
        spelling = match[0] if match else self.upcoming
        if spelling in self._types:
            self._resume_from(start + len(spelling))
            return self._types[spelling]
        type = self.nested("type", super().parse_optional_type)
        if isinstance(type, MemRefType) and isinstance(type.layout, AffineMapAttr):
            type = with_strides(type, type.layout.data) or self.raise_error("expected a strided layout", start)
        if type is not None and (problem := problem_with(type) or _mistyped_value(type)):
            self.raise_error(problem, start)
        if match and type is not None:
            self._types[spelling] = type
        return type

    def parse_optional_location(self) -> LocationAttr | None:
        """Skips it: errors are to point into the text at hand."""
        if not self.accept("loc"):
            return None
        self.require("(")
        depth = 1
        while depth:
            if not self.upcoming:
                self.raise_error("expected ')'")
            depth += {"(": 1, ")": -1}.get(self._consume_token().text, 0)
        return UnknownLoc()

    def parse_optional_attribute(self) -> Attribute | None:
        if self.upcoming == "opaque":
            self.raise_error("'opaque' is not supported; write the elements as dense<...>")
        if self.upcoming in _LITERALS:
            return self.literal()
        return self.nested("attribute", super().parse_optional_attribute)

    def literal(self, type: Attribute | None = None) -> Attribute:
        """A `dense<>`, `sparse<>` or `dense_resource<>` literal. Its type follows it unless it is given."""
        start, keyword = self.pos, enums.parse_choice(self, _LITERALS)
        body = BODY.match(self.text, self.pos + 1) if self.upcoming == "<" else None
        if body is None:
            self.raise_error("expected the elements between '<' and '>'")
        self._resume_from(body.end())
        if type is None:
            self.require(":")
            type = self.parse_type()
        try:
            if keyword != "dense_resource":
                return read_literal(keyword, self.text, body.start(), body.end(), type)
            name = body[0][:-1].strip().strip('"')
            return read_resource(name, self.text, self._resources.get(name), type, start)
        except LiteralError as error:
            self.raise_error(*error.args)

    @cached_property
    def _resources(self) -> dict[str, slice]:
        return find_resources(self.text)

    def skip_metadata(self) -> None:
        """Steps over `{-# ... #-}`. Literals have already looked up what they need there."""
        section = METADATA.match(self.text, self.pos) or self.raise_error("this section does not end in '#-}'")
        self.skip(len(section[0]))

    def _parse_dialect_type_or_attribute_body(
        self, attr_name: str, is_type: bool, is_opaque: bool, starting_opaque_pos: int | None
    ) -> Any:
        if attr_name == EncodingAttr.name and not is_type:
            return self._encoding()
        if not is_type and starting_opaque_pos is None and attr_name.partition(".")[0] in _ANNOTATING_DIALECTS:
            return self._annotation(attr_name)
        kind = enums.keyword_class(attr_name) if attr_name in enums.KEYWORDS else _CLASSES.get(attr_name)
        if kind is None or issubclass(kind, TypeAttribute) != is_type:
            name = f"type '!{attr_name}'" if is_type else f"attribute '#{attr_name}'"
            self.raise_error(f"the {name} is not supported", max(self.text.rfind(attr_name, 0, self.pos) - 1, 0))
        return kind.new(kind.parse_parameter(self))

    def _annotation(self, name: str) -> Attribute:
        start = self.pos
        if self.upcoming != "<":
            return opaque_types.AnnotationAttr(name)
        self._resume_from((end := self._raw_scan_balanced(start + 1)) + 1)
        return opaque_types.AnnotationAttr(name + self.text[start : end + 1])

    def older_encoding(self, body: str) -> Encoding | None:
        """Reads the encoding ahead, in a subclass that knows the older spelling of its `body`."""
        return None

    def _encoding(self) -> Attribute:
        start, body = self.pos, _ENCODING_BODY.match(self.text, self.pos)
        if body is None:
            self.raise_error("expected the fields of an encoding between '<{' and '}>'")
        try:
            if (older := self.older_encoding(body[0])) is not None:
                return EncodingAttr(older)
            encoding = parse_encoding(body[0][1:-1])
        except EncodingSyntaxError as error:
            self.raise_error(error.cause, start + 1 + error.offset)
        except FormatError as error:
            self.raise_error(str(error), start)
        if encoding.explicit_value and number_in(encoding.explicit_value) is None:
            self.raise_error("explicit value must be a number", start)
        if encoding.implicit_value and number_in(encoding.implicit_value) != 0:
            self.raise_error("implicit value must be zero", start)
        self._resume_from(body.end())
        return EncodingAttr(encoding)


def number_in(text: str) -> complex | None:
    """The number that the text of an attribute, such as an encoding's `explicitVal`, stands for."""
    return _typed_number(text)[0]


def _typed_number(text: str) -> tuple[complex | None, str]:
    """The number, and its type as text."""
    try:
        if parts := re.match(r"#complex\.number<\s*:\s*(\w+)\s+([^,]+),([^>]+)>", text):
            return complex(float(parts[2]), float(parts[3])), f"complex<{parts[1]}>"
        found = AttributeParser(text, "").parse_attribute()
    except ParseError, DiagnosticException, ValueError:
        return None, ""
    return (found.value.data, str(found.type)) if isinstance(found, IntegerAttr | FloatAttr) else (None, "")


def _mistyped_value(type: Attribute) -> str | None:
    """Which value in a tensor's encoding does not have the type of its elements, if any."""
    if not isinstance(type, TensorType) or (encoding := types.encoding_of(type)) is None:
        return None
    for kind, text in (("explicit", encoding.explicit_value), ("implicit", encoding.implicit_value)):
        if text and (found := _typed_number(text)[1]) != (element := str(type.element_type)):
            return f"{kind} value type mismatch between encoding and tensor element type: '{found}' != '{element}'"
    return None

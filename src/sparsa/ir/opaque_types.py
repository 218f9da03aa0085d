"""What only dialects define: LLVM's types and attributes, storage specifiers, iteration spaces and iterators."""

from typing import NamedTuple

from xdsl.ir import Data, TypeAttribute
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from sparsa.formats.encoding import Encoding
from sparsa.ir.encoding_attr import EncodingAttr


class PointerType(Data[None], TypeAttribute):
    """`!llvm.ptr`. The pointee of an old typed pointer is dropped."""

    name = "llvm.ptr"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> None:
        if parser.parse_optional_punctuation("<"):
            parser.parse_attribute()
            parser.parse_punctuation(">")

    def print_parameter(self, printer: Printer) -> None:
        pass


POINTER = PointerType(None)


class AnnotationAttr(Data[str]):
    """An attribute that Sparsa only carries along, such as a data layout. `data` is its text after the `#`."""

    name = "annotation"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        raise NotImplementedError("`syntax.attribute_parser` reads annotations")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"#{self.data}")


def _parse_encoding(parser: AttrParser) -> Encoding:
    start, found = parser.pos, parser.parse_attribute()
    if not isinstance(found, EncodingAttr):
        parser.raise_error("expected a sparse tensor encoding", start)
    return found.data


class StorageSpecifierType(Data[Encoding], TypeAttribute):
    """The level sizes and used buffer lengths of a tensor."""

    name = "sparse_tensor.storage_specifier"

    @property
    def encoding(self) -> Encoding:
        """Of the tensor that is described."""
        return self.data

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Encoding:
        with parser.in_angle_brackets():
            return _parse_encoding(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_attribute(EncodingAttr(self.data))


class LevelRange(NamedTuple):
    """The levels from `low` up to `high`."""

    encoding: Encoding
    low: int
    high: int


def parse_levels(parser: AttrParser) -> tuple[int, int]:
    """`lvls = 0` or `lvls = 0 to 2`."""
    parser.parse_keyword("lvls")
    parser.parse_punctuation("=")
    low = parser.parse_integer(allow_boolean=False, allow_negative=False)
    high = parser.parse_integer(allow_boolean=False) if parser.parse_optional_keyword("to") else low + 1
    if high <= low:
        parser.raise_error("expected a larger upper level than the lower one")
    return low, high


def levels_text(low: int, high: int) -> str:
    """The inverse of `parse_levels`."""
    return f"lvls = {low}" if high == low + 1 else f"lvls = {low} to {high}"


class LevelsType(Data[LevelRange], TypeAttribute):
    """What iteration spaces and iterators share."""

    encoding = property(lambda self: self.data.encoding)
    low = property(lambda self: self.data.low)
    high = property(lambda self: self.data.high)

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> LevelRange:
        with parser.in_angle_brackets():
            encoding = _parse_encoding(parser)
            parser.parse_punctuation(",")
            low, high = parse_levels(parser)
            if high > len(encoding.levels):
                parser.raise_error(f"the encoding has only {len(encoding.levels)} levels")
        return LevelRange(encoding, low, high)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_attribute(EncodingAttr(self.encoding))
            printer.print_string(f", {levels_text(self.low, self.high)}")


class IterSpaceType(LevelsType):
    """The stored coordinates of some levels, under one parent."""

    name = "sparse_tensor.iter_space"


class IteratorType(LevelsType):
    """A place in an iteration space."""

    name = "sparse_tensor.iterator"


class AggregateType(Data[str], TypeAttribute):
    """`!llvm.struct` or `!llvm.array`. `data` is the text between its angle brackets."""

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        return " ".join(parser._parse_dialect_symbol_body().split())

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


class StructType(AggregateType):
    """What a storage specifier is lowered to."""

    name = "llvm.struct"


class ArrayType(AggregateType):
    """A field of such a struct."""

    name = "llvm.array"

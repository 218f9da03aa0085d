"""`#sparse_tensor.encoding`. Two spellings of one encoding compare equal."""

from __future__ import annotations

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from sparsa.errors import FormatError
from sparsa.formats.encoding import Encoding
from sparsa.formats.syntax import EncodingSyntaxError, parse_encoding


@irdl_attr_definition
class EncodingAttr(Data[Encoding]):
    name = "sparse_tensor.encoding"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Encoding:
        start = parser.pos + 1
        text = parser._parse_dialect_symbol_body()
        try:
            return parse_encoding(text)
        except EncodingSyntaxError as error:
            parser.raise_error(error.cause, start + error.offset)
        except FormatError as error:
            parser.raise_error(str(error), start)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")

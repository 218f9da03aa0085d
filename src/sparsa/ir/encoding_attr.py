"""`#sparse_tensor.encoding`. Two spellings of one encoding compare equal."""

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from sparsa.formats.encoding import Encoding


@irdl_attr_definition
class EncodingAttr(Data[Encoding]):
    """The encoding of a sparse tensor type."""

    name = "sparse_tensor.encoding"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Encoding:
        raise NotImplementedError("`syntax.attribute_parser` reads encodings, old and new")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")

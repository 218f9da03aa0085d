"""Reads MLIR text, in today's spelling or in those of 2022 and 2023."""

from xdsl.dialects.builtin import ModuleOp

from sparsa.formats.encoding import Encoding
from sparsa.ir.diagnostics import showing_source
from sparsa.ir.syntax import READERS
from sparsa.ir.syntax.parser import OpParser
from sparsa.ir.verify import verify
from sparsa.mlir.legacy.encodings import is_old_encoding, read_old_encoding, read_renamed_levels
from sparsa.mlir.legacy.upgrading import SPELLINGS, upgrade


class _AnySpellingParser(OpParser):
    def older_encoding(self, body: str) -> Encoding | None:
        return read_old_encoding(self) if is_old_encoding(body) else read_renamed_levels(self, body)


def parse(text: str, filename: str = "<string>") -> ModuleOp:
    """The verified module, in today's spelling. Every op knows its place in `text`. Raises `CompileError`."""
    text = text.removeprefix("\ufeff")
    with showing_source(text, filename):
        module = _AnySpellingParser(text, filename, READERS, SPELLINGS).module()
        upgrade(module)
        verify(module)
    return module

"""MLIR as text, in custom and in generic syntax."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp

from sparsa.ir.diagnostics import showing_source
from sparsa.ir.syntax import affine, control, iteration, linalg, memory, vectors
from sparsa.ir.syntax.legacy.upgrading import SPELLINGS, upgrade
from sparsa.ir.syntax.parser import OpParser
from sparsa.ir.syntax.printer import OpPrinter
from sparsa.ir.verify import verify

__all__ = ["parse", "to_text"]

_CUSTOM = (affine, control, iteration, linalg, memory, vectors)
_READERS = {name: reader for module in _CUSTOM for name, reader in module.READERS.items()}
_WRITERS = {name: writer for module in _CUSTOM for name, writer in module.WRITERS.items()}


def parse(text: str, filename: str = "<string>") -> ModuleOp:
    """The verified module, in today's spelling. Every op knows its place in `text`. Raises `CompileError`."""
    text = text.removeprefix("\ufeff")
    with showing_source(text, filename):
        module = OpParser(text, filename, _READERS, SPELLINGS).module()
        upgrade(module)
        verify(module)
    return module


def to_text(module: ModuleOp, generic: bool = False) -> str:
    """Text that MLIR 22 and `parse` both read."""
    return OpPrinter(_WRITERS, generic).module(module)

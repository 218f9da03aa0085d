"""MLIR as text, in custom and in generic syntax."""

from xdsl.dialects.builtin import ModuleOp

from sparsa.ir.syntax import affine, control, iteration, linalg, memory, vectors
from sparsa.ir.syntax.printer import OpPrinter

_CUSTOM = (affine, control, iteration, linalg, memory, vectors)
READERS = {name: reader for module in _CUSTOM for name, reader in module.READERS.items()}
_WRITERS = {name: writer for module in _CUSTOM for name, writer in module.WRITERS.items()}


def to_text(module: ModuleOp, generic: bool = False) -> str:
    """Text that MLIR 22 and `mlir.parsing` both read."""
    return OpPrinter(_WRITERS, generic).module(module)

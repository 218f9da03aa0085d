"""What passes share: building ops in the middle of a block."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.dialects.builder import Builder
from sparsa.dialects.value import Value


@contextmanager
def building_at(point: InsertPoint, origin: Operation) -> Iterator[Builder]:
    """The new ops take their source location from `origin`."""
    module, block = origin.get_toplevel_object(), Block()
    assert isinstance(module, ModuleOp)
    b = Builder(block, module)
    b.location = origin.location
    yield b
    Rewriter.inline_block(block, point)


def replace(op: Operation, results: Sequence[Value]) -> None:
    Rewriter.replace_op(op, (), [result.ssa for result in results])

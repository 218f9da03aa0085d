"""The core functions for a module that links no library, and so runs its tasks on one thread."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, StringAttr

from sparsa.ir import types
from sparsa.ir.builder import Builder, function
from sparsa.ir.types import INDEX
from sparsa.ir.value import Value, ValueLike
from sparsa.native.machine import returns
from sparsa.native.pool import next_chunk
from sparsa.native.runtime_functions import PRINT_ADDRESS


@dataclass(frozen=True)
class _Cursors:
    """Counters that only one thread uses."""

    buffer: Value

    def observe(self, word: ValueLike) -> Value:
        return self.buffer[word]

    def fetch_add(self, word: ValueLike, amount: ValueLike) -> Value:
        earlier = self.buffer[word]
        self.buffer[word] = earlier + amount
        return earlier


def build(module: ModuleOp) -> None:
    """Adds the functions."""
    with function(module, "sparsa.core.thread_count", []) as (b, _):
        returns(b.constant(1))
    with function(module, "sparsa.core.claim", [types.memref(INDEX), *[INDEX] * 4]) as (b, (cursors, *arguments)):
        returns(next_chunk(_Cursors(cursors), *arguments))
    with function(module, PRINT_ADDRESS, [INDEX]) as (b, (address,)):
        _print_hexadecimal(b, address)


def _print_hexadecimal(b: Builder, number: Value) -> None:
    """MLIR's runner utilities print numbers in decimal only."""

    def show(text: str) -> None:
        b.op("vector.print", (), (), {"stringLiteral": StringAttr(text)})

    show("0x")
    with b.for_(0, 64, 4) as skipped:
        leading = number >> (60 - skipped)
        with b.when(leading.ne(0) | skipped.eq(60)):
            for digit in range(16):
                with b.when((leading & 15).eq(digit)):
                    show(f"{digit:x}")

"""Lowers calls of MLIR's `printMemref` functions."""

import re
from functools import partial

from xdsl.ir import Operation

from sparsa.compiler.lowering.function import FunctionLowering
from sparsa.compiler.lowering.values import Record
from sparsa.ir import types
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value
from sparsa.mlir.lowering.memrefs import erase_rank
from sparsa.mlir.lowering.printing import show
from sparsa.mlir.lowering.views import as_memref
from sparsa.native.runtime_functions import PRINT_ADDRESS

MEMREF_PRINTER = re.compile(r"(?:_mlir_ciface_)?printMemref(\d+d)?(Shape)?(?:[IFC]\d+|BF16|Ind)")


def _repeat(b: Builder, count: Value, text: str) -> None:
    with b.for_(0, count):
        show(b, text)


def _show_memref(with_elements: bool, b: Builder, layout: Value, data: Value) -> None:
    rank = layout.length >> 1
    show(b, "Memref base@ = ")
    b.call(PRINT_ADDRESS, (b.value("memref.extract_aligned_pointer_as_index", (data,), types.INDEX),))
    show(b, " rank = ", rank, " offset = 0")
    for name, first in (("sizes", b.constant(0)), ("strides", rank)):
        show(b, f" {name} = [")
        with b.for_(0, rank) as dim:
            with b.when(dim > 0):
                show(b, ", ")
            show(b, layout[first + dim])
        show(b, "]")
    if not with_elements:
        return show(b, "\n")
    show(b, " data = \n")
    _repeat(b, rank.max(1), "[")
    with b.for_(0, data.length) as number:
        rest, place, restarted, is_trailing = b.variable(number), b.variable(0), b.variable(0), b.variable(b.flag(True))
        with b.for_(0, rank) as step:
            index = rest.get() % layout[rank - 1 - step]
            place.add(index * layout[2 * rank - 1 - step])
            rest.set(rest.get() // layout[rank - 1 - step])
            is_trailing.set(is_trailing.get() & index.eq(0))
            restarted.add(is_trailing.get())
        with b.when(number > 0):
            _repeat(b, restarted.get(), "]")
            show(b, ", ")
            with b.when(restarted.get() > 0):
                show(b, "\n")
            _repeat(b, rank - restarted.get(), " ")
            _repeat(b, restarted.get(), "[")
        show(b, b.reshape(data, [place.get() + 1], (None,))[place.get()], between_parts="(|,|)")
    _repeat(b, rank.max(1), "]")
    show(b, "\n")


def print_memref(lowering: FunctionLowering, op: Operation, name: str) -> None:
    """Emits a call of one of MLIR's `printMemref` functions."""
    b, (operand,), match = lowering.b, op.operands, MEMREF_PRINTER.fullmatch(name)
    assert match is not None
    source = given = lowering.values[operand]
    if not isinstance(source, Record):
        source = erase_rank(source if isinstance(source, Value) else as_memref(lowering.borrow(operand)))
    if not match[1]:
        show(b, "Unranked ")
    with_elements = not match[2]
    lowering.outliner.call("printMemref", with_elements, source.fields, partial(_show_memref, with_elements))
    if source is not given:
        b.dealloc(source.fields[0])

"""Lowers calls: to the program's own functions, to the memref printers, and to declared ones."""

from collections.abc import Sequence

from xdsl.ir import Operation

from sparsa.compiler.lowering import opaque
from sparsa.compiler.lowering.function import FunctionLowering, handles
from sparsa.compiler.lowering.outlining import call
from sparsa.compiler.lowering.values import Handle, Lowered, Record, duplicate
from sparsa.ir import types
from sparsa.ir.attributes import error_at, text_of
from sparsa.ir.value import Value
from sparsa.mlir.lowering.memref_printing import MEMREF_PRINTER, print_memref


@handles("func.call")
def _call(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, convention, name = lowering.b, lowering.convention, text_of(op, "callee")
    callee = lowering.shared.symbols[name]
    blocks = callee.regions[0].blocks
    if not blocks and MEMREF_PRINTER.fullmatch(name) and len(op.operands) == 1 and not op.results:
        if types.encoding_of(op.operands[0].type) is not None:
            raise error_at(op, f"'@{name}' takes no sparse tensor; convert it, or use 'sparse_tensor.print'")
        print_memref(lowering, op, name)
        return []
    arguments: list[Value] = []
    wrapped: list[Handle] = []
    consumed, open_arguments, open_results = lowering.shared.passing_of(callee)
    for operand, is_consumed, is_open in zip(op.operands, consumed, open_arguments):
        value = lowering.values[operand]
        if is_consumed:
            value = lowering.take_any(operand, op)
            value = lowering.opened(value, operand.type) if is_open else lowering.closed(value)
        elif not isinstance(value, Value | Record | Handle):
            encoding = types.encoding_of(operand.type)
            if isinstance(convention, opaque.Opaque) and encoding is not None:
                wrapped.append(value := opaque.wrap(lowering.take(operand, op), encoding))
            else:
                value = lowering.borrow(operand)
        arguments += convention.flatten(value, operand.type, is_open)
    flat = [part for slot in zip(op.result_types, open_results) for part in convention.flat_types(*slot)]
    results = iter(call(b, name, arguments, flat) if blocks else b.call(name, arguments, flat))
    for handle in wrapped:
        lowering.release(handle)
    values = [convention.unflatten(results, *slot) for slot in zip(op.result_types, open_results)]
    return values if blocks else list(map(duplicate, values))

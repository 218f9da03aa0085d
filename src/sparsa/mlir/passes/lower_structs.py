"""Turns the structs that storage specifiers were lowered to into vectors, so that such a program runs again."""

import re
from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation
from xdsl.rewriter import InsertPoint

from sparsa.compiler.passes.rewriting import building_at, replace, retype, values_of
from sparsa.errors import CompileError
from sparsa.ir import types
from sparsa.ir.attributes import attribute, located
from sparsa.ir.builder import Builder, static_list
from sparsa.ir.opaque_types import StructType
from sparsa.ir.value import Value

_ARRAY = r"array<([1-9]\d?)xi64>"


def lower_structs(module: ModuleOp) -> None:
    """Other structs stay, and are refused later."""
    accesses = [op for op in module.walk() if op.name.startswith("llvm.")]
    lengths = {op: _lengths((*op.operands, *op.results)[0].type) for op in accesses}
    retype(module, lambda type: types.vector(types.I64, sum(found)) if (found := _lengths(type)) else type)
    for op in filter(lengths.get, accesses):
        with building_at(InsertPoint.before(op), op) as b:
            result = _on_vector(b, op, lengths[op]) if op.operands else b.constant(0, op.results[0].type)
        replace(op, [result])


def _lengths(type: Attribute) -> list[int]:
    """Of each array in a struct of arrays of i64; none for any other type."""
    text = type.data.replace(" ", "") if isinstance(type, StructType) else ""
    return list(map(int, re.findall(_ARRAY, text))) if re.fullmatch(rf"\({_ARRAY}(,{_ARRAY})*\)", text) else []


def _on_vector(b: Builder, op: Operation, lengths: Sequence[int]) -> Value:
    lanes = [(field, entry) for field, length in enumerate(lengths) for entry in range(length)]
    position, (whole, *word) = tuple(attribute(op, "position").get_values()), values_of(b, op.operands)
    if position not in lanes or any(x.type != types.I64 for x in word):
        raise CompileError(located(op, f"'{op.name}' op must address one i64 of its struct"))
    lane = {"static_position": static_list(lanes.index(position))}
    if word:
        return b.value("vector.insert", [*word, whole], whole.type, lane)
    return b.value("vector.extract", [whole], types.I64, lane)

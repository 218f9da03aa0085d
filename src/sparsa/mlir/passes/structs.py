"""Storage specifiers as LLVM structs: `opt` can lower them to those, and a program that has them runs again."""

import re
from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation

from sparsa.compiler.lowering.boundary import SpecifierField, field_groups, fields_of
from sparsa.compiler.passes.rewriting import building_before, replace, retype, values_of
from sparsa.formats.encoding import Encoding
from sparsa.ir import types
from sparsa.ir.attributes import attribute, error_at
from sparsa.ir.builder import Builder, static_list
from sparsa.ir.opaque_types import StorageSpecifierType, StructType
from sparsa.ir.value import Value
from sparsa.mlir.lowering.specifiers import field_named_by, specifier_encoding

_ARRAY = r"array<([1-9]\d?)xi64>"


def _struct(type: Attribute) -> Attribute:
    if not isinstance(type, StorageSpecifierType):
        return type
    return StructType(f"({', '.join(f'array<{len(group)} x i64>' for group in field_groups(type.encoding))})")


def _place(encoding: Encoding, field: SpecifierField) -> dict[str, Attribute]:
    number, group = next((n, group) for n, group in enumerate(field_groups(encoding)) if field in group)
    return {"position": static_list(number, group.index(field))}


def _on_struct(op: Operation, encoding: Encoding, field: SpecifierField | None, source: Encoding | None) -> None:
    with building_before(op) as b:
        operands, type = [Value(b, operand) for operand in op.operands], op.results[0].type

        def get(held: Encoding, field: SpecifierField) -> Value:
            return b.value("llvm.extractvalue", operands[:1], types.I64, _place(held, field))

        if field is None:
            result = b.value("llvm.mlir.poison", (), type)
            for each in fields_of(encoding):
                word = get(source, each) if source and each in fields_of(source) else b.constant(0, types.I64)
                result = b.value("llvm.insertvalue", (result, word), type, _place(encoding, each))
        elif op.name.endswith("get"):
            result = get(encoding, field).convert("arith.index_cast", types.INDEX)
        else:
            word = operands[1].from_index(types.I64)
            result = b.value("llvm.insertvalue", (operands[0], word), type, _place(encoding, field))
    replace(op, [result])


def storage_specifier_to_llvm(module: ModuleOp) -> None:
    """A storage specifier becomes a struct with an array of i64 for each group of its fields."""
    rewrites = []
    for op in module.walk():
        if op.name.startswith("sparse_tensor.storage_specifier."):
            source = specifier_encoding(op.operands[0]) if op.operands else None
            if op.name.endswith("init"):
                rewrites.append((op, specifier_encoding(op.results[0]), None, source))
            else:
                rewrites.append((op, source, field_named_by(op), source))
    retype(module, _struct)
    for rewrite in rewrites:
        _on_struct(*rewrite)


def lower_structs(module: ModuleOp) -> None:
    """Turns the structs that specifiers were lowered to into vectors. Other structs stay, and are refused later."""
    accesses = [op for op in module.walk() if op.name.startswith("llvm.")]
    lengths = {op: _lengths((*op.operands, *op.results)[0].type) for op in accesses}
    retype(module, lambda type: types.vector(types.I64, sum(found)) if (found := _lengths(type)) else type)
    for op in filter(lengths.get, accesses):
        with building_before(op) as b:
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
        raise error_at(op, f"'{op.name}' op must address one i64 of its struct")
    lane = {"static_position": static_list(lanes.index(position))}
    if word:
        return b.value("vector.insert", [*word, whole], whole.type, lane)
    return b.value("vector.extract", [whole], types.I64, lane)

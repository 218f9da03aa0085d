"""`--sparse-storage-specifier-to-llvm`."""

from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation
from xdsl.rewriter import InsertPoint

from sparsa.compiler.lowering.boundary import SpecifierField, field_groups, fields_of
from sparsa.compiler.passes.rewriting import building_at, replace, retype
from sparsa.formats.encoding import Encoding
from sparsa.ir import types
from sparsa.ir.builder import static_list
from sparsa.ir.opaque_types import StorageSpecifierType, StructType
from sparsa.ir.value import Value
from sparsa.mlir.lowering.specifiers import field_named_by


def _struct(type: Attribute) -> Attribute:
    if not isinstance(type, StorageSpecifierType):
        return type
    return StructType(f"({', '.join(f'array<{len(group)} x i64>' for group in field_groups(type.encoding))})")


def _place(encoding: Encoding, field: SpecifierField) -> dict[str, Attribute]:
    number, group = next((n, group) for n, group in enumerate(field_groups(encoding)) if field in group)
    return {"position": static_list(number, group.index(field))}


def _on_struct(op: Operation, encoding: Encoding, field: SpecifierField | None, source: Encoding | None) -> None:
    with building_at(InsertPoint.before(op), op) as b:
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
            result = b.value(
                "llvm.insertvalue", (operands[0], operands[1].from_index(types.I64)), type, _place(encoding, field)
            )
    replace(op, [result])


def storage_specifier_to_llvm(module: ModuleOp) -> None:
    """A storage specifier becomes a struct with an array of i64 for each group of its fields."""
    rewrites = []
    for op in module.walk():
        if op.name.startswith("sparse_tensor.storage_specifier."):
            held: Any = op.operands[0].type if op.operands else None
            made: Any = op.results[0].type
            is_new = op.name.endswith("init")
            field = None if is_new else field_named_by(op)
            rewrites.append((op, (made if is_new else held).encoding, field, held and held.encoding))
    retype(module, _struct)
    for rewrite in rewrites:
        _on_struct(*rewrite)

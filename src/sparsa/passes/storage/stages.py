"""The passes of `sparsa opt` that work on buffers. Each changes its module in place."""

from __future__ import annotations

from dataclasses import replace as with_fields
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation
from xdsl.rewriter import InsertPoint

from sparsa.backend.target import Target, host
from sparsa.configuration import Options
from sparsa.dialects import types
from sparsa.dialects.attributes import text_of
from sparsa.dialects.builder import static_list
from sparsa.dialects.opaque_types import StorageSpecifierType, StructType
from sparsa.dialects.value import Value
from sparsa.formats.encoding import Encoding
from sparsa.passes.rewriting import building_at, replace, retype
from sparsa.passes.stage_conversions import stage_conversions
from sparsa.passes.storage import lower_storage
from sparsa.passes.storage.boundary import PLAIN, Convention, Field, field_groups, fields_of
from sparsa.passes.storage.buffer_options import clear_new_room
from sparsa.passes.storage.buffers import emit_push_back
from sparsa.passes.storage.normalizing import normalize_kernels
from sparsa.passes.storage.outlining import Outliner
from sparsa.passes.storage.sorting import emit_sort
from sparsa.passes.storage.specifiers import WithSpecifier, field_named_by


def lower_to_buffers(
    module: ModuleOp, options: Options, convention: Convention = PLAIN, target: Target | None = None
) -> None:
    """Every tensor becomes buffers, or an opaque pointer with `enable-runtime-library`, and every kernel loops."""
    normalize_kernels(module)
    stage_conversions(module, options, keeps_converts=True)
    lowered = lower_storage(module, options, target or host(), convention)
    module.body.detach_block(0)
    module.body.add_block(lowered.body.detach_block(0))


def sparse_tensor_codegen(module: ModuleOp, options: Options) -> None:
    """A sparse tensor becomes its buffers and a storage specifier. Unlike MLIR's, this lowers dense tensors too."""
    lower_to_buffers(module, with_fields(options, enable_runtime_library=False), WithSpecifier())


def sparse_tensor_conversion(module: ModuleOp, options: Options) -> None:
    """A sparse tensor becomes an opaque pointer, and its ops become calls."""
    lower_to_buffers(module, with_fields(options, enable_runtime_library=True))


def sparse_buffer_rewrite(module: ModuleOp, options: Options) -> None:
    """`push_back` becomes a reallocation and a store, and `sort` a call of functions that are added."""
    outliner = Outliner(module, [text_of(op, "sym_name") for op in module.body.block.ops])
    grown: list[Any] = []

    def resize(buffer: Value, capacity: Value) -> Value:
        grown.append(buffer.b.realloc(buffer, capacity))
        return grown[-1]

    for op in [op for op in module.walk() if op.name in ("sparse_tensor.push_back", "sparse_tensor.sort")]:
        with building_at(InsertPoint.before(op), op) as b:
            operands = [Value(b, operand) for operand in op.operands]
            results = emit_push_back(op, operands, resize) if op.results else emit_sort(outliner, op, operands)
        replace(op, results or ())
    for buffer in grown if options.enable_buffer_initialization else ():
        clear_new_room(buffer.ssa.owner)


def _struct(type: Attribute) -> Attribute:
    if not isinstance(type, StorageSpecifierType):
        return type
    return StructType(f"({', '.join(f'array<{len(group)} x i64>' for group in field_groups(type.encoding))})")


def _place(encoding: Encoding, field: Field) -> dict[str, Attribute]:
    number, group = next((n, group) for n, group in enumerate(field_groups(encoding)) if field in group)
    return {"position": static_list(number, group.index(field))}


def _on_struct(op: Operation, encoding: Encoding, field: Field | None, source: Encoding | None) -> None:
    with building_at(InsertPoint.before(op), op) as b:
        operands, type = [Value(b, operand) for operand in op.operands], op.results[0].type

        def get(held: Encoding, field: Field) -> Value:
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


def storage_specifier_to_llvm(module: ModuleOp, options: Options) -> None:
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

"""Lowers the ml_program dialect, in which torch-mlir keeps a model's state, such as its random seed.

A global that nothing stores to becomes a constant wherever it is loaded. Any other becomes a `memref.global`.
"""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp, StringAttr, TensorType
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from sparsa.compiler.passes.rewriting import rewrite
from sparsa.ir import types
from sparsa.ir.attributes import attribute, error_at, text_of
from sparsa.ir.builder import Builder
from sparsa.ir.literals import MissingResourceAttr, dense_attribute, is_literal, literal_of
from sparsa.ir.registry import op_class
from sparsa.ir.type_rules import is_float
from sparsa.ir.value import Value
from sparsa.mlir.passes.tensor_buffers import buffer_of

_STORE = "ml_program.global_store"
_ACCESSES = ("ml_program.global_load", "ml_program.global_load_const", _STORE)


def lower_globals(module: ModuleOp) -> None:
    """Leaves no op of that dialect, and no constant whose elements the file does not hold."""
    declared = {text_of(op, "sym_name"): op for op in module.ops if op.name == "ml_program.global"}
    stored = {text_of(op, "global") for op in module.walk() if op.name == _STORE}
    buffers = {name: _buffer(op) for name, op in declared.items() if name in stored or "value" not in op.properties}

    def access(b: Builder, op: Operation) -> Sequence[Value]:
        name = text_of(op, "global")
        return _access(b, op, buffers[name]) if name in buffers else [_constant(b, declared[name])]

    rewrite(module, dict.fromkeys(_ACCESSES, access) | {"arith.constant": _drop_if_missing})
    for name, op in declared.items():
        Rewriter.replace_op(op, buffers.get(name) or ())


def _initial_value(op: Operation) -> Any:
    """The op's `value`, which the program is about to need."""
    value = attribute(op, "value")
    if isinstance(value, MissingResourceAttr):
        raise error_at(op, f"the file does not hold the resource '{value.data[0]}'")
    return value


def _drop_if_missing(b: Builder, op: Operation) -> None:
    if op.results[0].uses:
        _initial_value(op)
    elif isinstance(attribute(op, "value"), MissingResourceAttr):
        op.properties["value"] = dense_attribute(op.results[0].type, 0)


def _constant(b: Builder, declaration: Operation) -> Value:
    value, type = _initial_value(declaration), attribute(declaration, "type")
    constant = b.value("arith.constant", (), value.type, {"value": value})
    return constant if value.type == type else b.value("sparse_tensor.convert", [constant], type)


def _buffer(declaration: Operation) -> Operation | None:
    """The `memref.global` that holds it, if there can be one."""
    type = attribute(declaration, "type")
    is_tensor = isinstance(type, TensorType)
    element, shape = (type.element_type, types.shape_of(type)) if is_tensor else (type, ())
    is_number = types.is_integer(element) or types.is_complex(element) or is_float(element)
    if not is_number or None in shape or (is_tensor and types.encoding_of(type)):
        return None
    value = _initial_value(declaration)
    elements = 0 if value is None else literal_of(value).elements() if is_literal(value) else value.value.data
    properties = {
        "sym_name": attribute(declaration, "sym_name"),
        "sym_visibility": StringAttr("private"),
        "type": types.memref(element, shape),
        "initial_value": dense_attribute(types.tensor(element, shape), elements),
    }
    return op_class("memref.global").create(properties=properties, location=declaration.location)


def _access(b: Builder, op: Operation, home: Operation | None) -> Sequence[Value]:
    if home is None:
        raise error_at(op, "a global that changes must be a number, or a dense tensor of static shape")
    buffer = b.value("memref.get_global", (), attribute(home, "type"), {"name": attribute(op, "global")})
    if op.name != _STORE:
        type = op.results[0].type
        return [b.value("bufferization.to_tensor" if isinstance(type, TensorType) else "memref.load", [buffer], type)]
    value = Value(b, op.operands[0])
    if isinstance(value.type, TensorType):
        b.op("memref.copy", [buffer_of(value), buffer])
    else:
        b.op("memref.store", [value, buffer])
    return []

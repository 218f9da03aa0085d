"""Gives each public function plain arrays in place of its sparse tensors, as MLIR's `--sparse-assembler` does."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Operation

from sparsa.formats.layout import layout_of
from sparsa.ir import types
from sparsa.ir.attributes import attribute, error_at, text_of
from sparsa.ir.builder import Builder, function
from sparsa.ir.value import Value
from sparsa.mlir.passes.tensor_buffers import view_of

_C_INTERFACE = "llvm.emit_c_interface"


def add_assemblers(module: ModuleOp, direct_out: bool = False) -> None:
    """Wraps each function. The caller supplies the arrays of results too, unless `direct_out` returns their own."""
    for op in [op for op in module.ops if op.name == "func.func" and text_of(op, "sym_visibility") in ("", "public")]:
        signature = attribute(op, "function_type")
        if any(map(types.encoding_of, (*signature.inputs, *signature.outputs))):
            _wrap(module, op, direct_out)


def _arrays(type: Attribute) -> list[Attribute]:
    """Positions and coordinates in level order, then the values; nothing for other types."""
    encoding = types.encoding_of(type)
    if encoding is None:
        return []
    fields = layout_of(encoding).fields
    indices = [types.tensor(types.integer(x.width), (None, x.stride) if x.stride > 1 else (None,)) for x in fields]
    return [*indices, types.tensor(types.element_of(type), (None,))]


def _wrap(module: ModuleOp, op: Operation, direct_out: bool) -> None:
    name, signature = text_of(op, "sym_name"), attribute(op, "function_type")
    if any(_arrays(type) and None in types.shape_of(type) for type in signature.inputs):
        raise error_at(op, "a sparse argument needs a static shape to be assembled from arrays")
    internal = f"_internal_{name}"
    op.properties.update(sym_name=StringAttr(internal), sym_visibility=StringAttr("private"))
    for call in module.walk():
        if call.name == "func.call" and text_of(call, "callee") == name:
            call.properties["callee"] = SymbolRefAttr(internal)
    marks = [_C_INTERFACE] if op.attributes.pop(_C_INTERFACE, None) else []
    inputs = [x for type in signature.inputs for x in _arrays(type) or [type]]
    inputs += [] if direct_out else [x for type in signature.outputs for x in _arrays(type)]
    with function(module, name, inputs, *marks) as (b, arguments):
        remaining = iter(arguments)
        passed = [
            b.value("sparse_tensor.assemble", [next(remaining) for _ in _arrays(type)], type)
            if _arrays(type)
            else next(remaining)
            for type in signature.inputs
        ]
        results = b.call(internal, passed, signature.outputs.data)
        supplied = None if direct_out else remaining
        b.op("func.return", [x for result in results for x in _taken_apart(b, result, supplied)])
    wrapper = module.body.block.last_op
    assert wrapper is not None
    wrapper.detach()
    module.body.block.insert_op_before(wrapper, op)


def _taken_apart(b: Builder, result: Value, supplied: Iterator[Value] | None) -> list[Value]:
    arrays = _arrays(result.type)
    if not arrays:
        return [result]
    if supplied is None:
        return list(view_of(result).buffers)
    operands = [result, *(next(supplied) for _ in arrays)]
    parts = b.results(b.op("sparse_tensor.disassemble", operands, [*arrays, *[types.INDEX] * len(arrays)]))
    return parts[: len(arrays)]

"""A tensor's buffers before storage is lowered, as `sparse_tensor.positions` and its relatives show them."""

from xdsl.dialects.builtin import IntegerAttr, TensorType, UnitAttr
from xdsl.ir import Attribute

from sparsa.emit.storage import Storage, product
from sparsa.formats.encoding import row_major
from sparsa.formats.layout import layout_of
from sparsa.ir import types
from sparsa.ir.generic import sizes_of
from sparsa.ir.value import Value


def has_plain_buffers(type: Attribute) -> bool:
    """Whether `view_of` takes it. Slices and batches are read only once storage is lowered."""
    encoding = types.encoding_of(type)
    return encoding is None or not (encoding.slices or any(level.type.splits_buffers for level in encoding.levels))


def buffer_of(tensor: Value, is_read_only: bool = True) -> Value:
    """A dense tensor as a memref of its shape."""
    type = types.memref(tensor.element_type, types.shape_of(tensor.type))
    return tensor.b.value("bufferization.to_buffer", [tensor], type, {"read_only": UnitAttr()} if is_read_only else {})


def flat_view(buffer: Value, sizes: tuple[Value, ...]) -> Storage:
    """A contiguous memref as the storage of a dense tensor."""
    b = buffer.b
    is_flat = buffer.type == types.memref(buffer.element_type)
    values = buffer if is_flat else b.reshape(buffer, [product(b, sizes)], (None,))
    return Storage(row_major(len(sizes)), sizes, (values,))


def view_of(tensor: Value) -> Storage:
    """The tensor's buffers, for reading. A scalar counts as a tensor of rank 0."""
    b, encoding = tensor.b, types.encoding_of(tensor.type)
    if not isinstance(tensor.type, TensorType):
        tensor = b.value("tensor.from_elements", [tensor], types.tensor(tensor.type, ()))
    if encoding is None:
        return flat_view(buffer_of(tensor), sizes_of(tensor))
    buffers = []
    for field in layout_of(encoding).fields:
        name = "coordinates_buffer" if field.stride > 1 else field.kind
        level = {} if field.stride > 1 else {"level": IntegerAttr(field.level, types.INDEX)}
        buffers.append(b.value(f"sparse_tensor.{name}", [tensor], types.memref(types.integer(field.width)), level))
    values = b.value("sparse_tensor.values", [tensor], types.memref(tensor.element_type))
    return Storage(encoding, sizes_of(tensor), (*buffers, values))

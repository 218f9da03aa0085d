"""`enable-runtime-library`: a sparse tensor is one pointer, and functions under MLIR's names look inside.

`native/runtime_functions.py` defines them. A pointer has one owner, and holds a reference to each buffer.
"""

from collections.abc import Sequence

from xdsl.ir import Attribute

from sparsa.compiler.lowering.boundary import Convention, bounds_of, stored
from sparsa.compiler.lowering.values import Handle, Lowered
from sparsa.emit.storage import Storage, buffer_types
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.ir import types
from sparsa.ir.opaque_types import POINTER
from sparsa.ir.value import Value


def type_suffix(element: Attribute) -> str:
    """How MLIR's runtime functions name a type of values: F64, I8, C32."""
    return f"C{types.bit_width(element) // 2}" if types.is_complex(element) else str(element).upper()


def _slots(encoding: Encoding, element: Attribute) -> list[tuple[str, tuple[int, ...]]]:
    """For each buffer, the name that its functions share and the level that they take."""
    indices = [(f"{field.kind.title()}{field.width}", (field.level,)) for field in layout_of(encoding).fields]
    return [*indices, (f"Values{type_suffix(element)}", ())]


def wrap(storage: Storage, encoding: Encoding) -> Handle:
    """Takes a tensor, and puts it behind a pointer. The bounds of a slice follow its sizes."""
    b, words = storage.b, (*storage.sizes, *bounds_of(storage, encoding))
    (pointer,) = b.call("newSparseTensor", (len(words), len(encoding.levels)), [POINTER])
    for number, word in enumerate(words):
        b.call("setSparseDimSize", (pointer, number, word))
    for (name, level), buffer in zip(_slots(encoding, storage.values.element_type), storage.buffers):
        b.call(f"setSparse{name}", (pointer, *level, buffer))
    b.dealloc(*storage.buffers)  # The pointer has references of its own.
    return Handle(pointer)


def _word(handle: Handle, number: int) -> Value:
    return handle.pointer.b.call("sparseDimSize", (handle.pointer, number), [types.INDEX])[0]


def sizes(handle: Handle, type: Attribute) -> tuple[Value, ...]:
    """The tensor's extents."""
    b = handle.pointer.b
    return tuple(_word(handle, dim) if x is None else b.constant(x) for dim, x in enumerate(types.shape_of(type)))


def contents(handle: Handle, type: Attribute) -> Storage:
    """The tensor's buffers, borrowed."""
    b, encoding, element = handle.pointer.b, types.sparse_encoding(type), types.element_of(type)
    slots = zip(_slots(encoding, element), buffer_types(encoding, element))
    buffers = [b.call(f"sparse{name}", (handle.pointer, *level), [buffer])[0] for (name, level), buffer in slots]
    bounds = [_word(handle, encoding.rank + number) for number in range(2 * len(encoding.slices))]
    return stored(encoding, sizes(handle, type), buffers, bounds)


def delete(handle: Handle) -> None:
    """Frees the pointer and releases the buffers."""
    handle.pointer.b.call("delSparseTensor", (handle.pointer,))


class Opaque(Convention):
    """Passes a tensor with an encoding as one pointer."""

    def sparse_types(self, type: Attribute, encoding: Encoding) -> list[Attribute]:
        return [POINTER]

    def sparse_parts(self, storage: Storage, encoding: Encoding) -> list[Value]:
        return [wrap(storage, encoding).pointer]

    def sparse_value(self, parts: Sequence[Value], type: Attribute, encoding: Encoding) -> Lowered:
        return Handle(parts[0])

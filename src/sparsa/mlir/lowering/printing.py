"""Lowers printing to `vector.print` of scalars and text, byte for byte as MLIR's runtime prints."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from xdsl.dialects.builtin import StringAttr, VectorType
from xdsl.ir import Operation

from sparsa.compiler.lowering.function import FunctionLowering, handles
from sparsa.compiler.lowering.outlining import Outliner
from sparsa.compiler.lowering.values import Lowered
from sparsa.emit.batches import batch_sizes, by_batch, values_in_use
from sparsa.emit.storage import Storage
from sparsa.formats.layout import layout_of
from sparsa.formats.levels.structured import Structured
from sparsa.ir import types
from sparsa.ir.attributes import producer
from sparsa.ir.builder import Builder
from sparsa.ir.enums import keyword
from sparsa.ir.value import Value
from sparsa.mlir.lowering.vectors import spilled


def show(b: Builder, *items: str | Value, between_parts: str = "( |, | )") -> None:
    """Prints text and numbers with nothing between them. `between_parts` is the punctuation of a complex number."""
    for item in items:
        if isinstance(item, str):
            b.op("vector.print", (), (), {"stringLiteral": StringAttr(item)})
        elif types.is_complex(item.type):
            before, middle, after = between_parts.split("|")
            real, imaginary = (b.value(f"complex.{part}", (item,), item.element_type) for part in ("re", "im"))
            show(b, before, real, middle, imaginary, after)
        else:
            b.op("vector.print", (item,), (), {"punctuation": keyword("vector.punctuation", "no_punctuation")})


def _nested(b: Builder, sizes: Sequence[Value], separator: str, inner: Callable[[Value], None], start: Value) -> None:
    """Calls `inner` with each row-major position, inside a pair of parentheses for each size."""
    if not sizes:
        return inner(start)
    show(b, "( ")
    with b.for_(0, sizes[0]) as index:
        if separator:
            with b.when(index > 0):
                show(b, separator)
        _nested(b, sizes[1:], separator, inner, start * sizes[0] + index)
    show(b, " )")


def _show_list(outliner: Outliner, buffer: Value, start: Value, length: Value) -> None:
    def body(b: Builder, buffer: Value, start: Value, length: Value) -> None:
        _nested(b, [length], ", ", lambda index: show(b, buffer[start + index]), b.constant(0))

    outliner.call("printList", None, (buffer, start, length), body)


def _show_rows(outliner: Outliner, buffer: Value, sizes: Sequence[Value], separator: str) -> None:
    b, width = buffer.b, sizes[-1]
    _nested(b, sizes[:-1], separator, lambda row: _show_list(outliner, buffer, row * width, width), b.constant(0))


@handles("vector.print")
def _print(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b = lowering.b
    if not op.operands or not (isinstance(type := op.operands[0].type, VectorType) or types.is_complex(type)):
        return lowering.copy_op(op)
    if isinstance(type, VectorType):
        sizes = [b.constant(extent) for extent in type.get_shape() or (1,)]
        _show_rows(lowering.outliner, spilled(lowering, op.operands[0]), sizes, ", ")
    else:
        show(b, lowering.scalar(op.operands[0]))
    b.op(op.name, (), (), op.properties)
    return []


def _as_mlir_builds(loose: Value) -> Value:
    """A copy of a loose level's positions, with (0, 0) for each empty segment and an unused 0 at the end."""
    b = loose.b
    copy = b.alloc(loose.element_type, loose.length + 1, 0)
    with b.for_(0, loose.length) as slot, b.when(loose[slot].ne(loose[slot ^ 1])):
        copy[slot] = loose[slot]
    return copy


def _without_fillers(storage: Storage) -> Storage:
    """New last coordinates and values, without the zeros that fill up the blocks of a structured level."""
    b, (*outer, coordinates, values) = storage.b, storage.buffers
    kept, count = [b.alloc(x.element_type, values.length) for x in (coordinates, values)], b.variable(0)
    with b.for_(0, values.length) as position, b.when(values[position].ne(0)):
        kept[0][count.get()], kept[1][count.get()] = coordinates[position], values[position]
        count.add(1)
    return replace(storage, buffers=(*outer, *(b.realloc(x, count.get()) for x in kept)))


def _show_tensor(outliner: Outliner, storage: Storage, is_built: bool) -> None:
    b, levels, batches = storage.b, storage.encoding.levels, batch_sizes(storage)

    def listed(sizes: Sequence[Value]) -> list[str | Value]:
        return [item for size in sizes for item in (", ", size)][1:]

    level_sizes = [storage.level_size(level) for level in range(len(levels))]
    show(b, "---- Sparse Tensor ----\nnse = ", values_in_use(storage), "\ndim = ( ", *listed(storage.sizes))
    show(b, " )\nlvl = ( ", *listed(level_sizes))
    fields, before = layout_of(storage.encoding).fields, " )\n"
    labels = [*(f"{'pos' if x.kind == 'positions' else 'crd'}[{x.level}]" for x in fields), "values"]
    for field, (label, buffer) in enumerate(zip(labels, storage.buffers)):
        show(b, f"{before}{label} : ")
        rows, width = by_batch(storage, field) if batches else (buffer, buffer.length)
        if is_built and not batches and label.startswith("pos") and not levels[fields[field].level].type.contiguous:
            rows, width = _as_mlir_builds(buffer), width + 1
        _show_rows(outliner, rows, [*batches, width], "")
        if rows is not buffer:
            b.dealloc(rows)
        before = "\n"
    show(b, "\n----\n")


@handles("sparse_tensor.print")
def _print_tensor(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    storage = lowering.borrow(op.operands[0])
    encoding, rank = storage.encoding, len(storage.sizes)
    is_built = not producer(op.operands[0], "sparse_tensor.assemble")

    def body(_: Builder, *parts: Value) -> None:
        shown = Storage(encoding, parts[:rank], parts[rank:])
        has_fillers = is_built and isinstance(encoding.levels[-1].type, Structured) and not batch_sizes(shown)
        shown = _without_fillers(shown) if has_fillers else shown
        _show_tensor(lowering.outliner, shown, is_built)
        shown.b.dealloc(*shown.buffers[-2:] if has_fillers else ())

    key = layout_of(encoding).fields, encoding.levels, is_built
    lowering.outliner.call("printTensor", key, (*storage.sizes, *storage.buffers), body)
    return []

"""Lowers the ops that move vectors to and from tensors and memrefs, element by element."""

from collections.abc import Sequence
from functools import reduce

from xdsl.dialects.builtin import TensorType, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from sparsa.compiler.lowering.function import FunctionLowering, handles, unsupported
from sparsa.compiler.lowering.values import Lowered, Uniform
from sparsa.emit.iterate.searching import value_at
from sparsa.emit.iterate.walking import each_index
from sparsa.ir import types
from sparsa.ir.attributes import attribute, operand_groups
from sparsa.ir.generic import sizes_of
from sparsa.ir.structured import cast
from sparsa.ir.value import Value
from sparsa.mlir.lowering.vectors import extents, generated, mask_reader, reader
from sparsa.mlir.lowering.views import as_memref


class _Transfer:
    """Which element of a tensor or memref each element of a vector stands for. Takes them in row-major order."""

    def __init__(
        self, lowering: FunctionLowering, op: Operation, sizes: Sequence[Value], rank: int, mask: SSAValue | None
    ) -> None:
        groups, permutation = operand_groups(op), attribute(op, "permutation_map")
        self.b, self.sizes, self.starts = lowering.b, sizes, lowering.scalars(groups.get("offsets", groups["indices"]))
        self.dims: list[int | None] = list(range(len(sizes) - rank, len(sizes)))
        if permutation is not None:
            self.dims = [x.position if isinstance(x, AffineDimExpr) else None for x in permutation.data.results]
        self.offsets = reader(lowering, groups["indices"][0]) if "offsets" in groups else None
        self.packed = self.b.variable(0) if op.name in ("vector.expandload", "vector.compressstore") else None
        self.mask_order = [n for _, n in sorted((dim, n) for n, dim in enumerate(self.dims) if dim is not None)]
        shape = types.shape_of((groups.get("valueToStore") or op.results)[0].type)
        masks = [*groups.get("mask", ()), *filter(None, [mask])]
        self.masks = [mask_reader(lowering, op, x, [shape[n] for n in self.mask_order]) for x in masks]

    def locate(self, indices: Sequence[Value]) -> tuple[list[Value], Value]:
        """The element's indices, and whether it is within bounds and not masked off."""
        flags = [mask([indices[n] for n in self.mask_order]) for mask in self.masks]
        is_used = reduce(Value.__and__, flags, self.b.flag(True))
        steps = {dim: index for dim, index in zip(self.dims, indices) if dim is not None}
        if self.offsets is not None:
            steps = {len(self.sizes) - 1: cast(self.offsets(indices), types.INDEX)}
        if self.packed is not None:
            steps = {len(self.sizes) - 1: self.packed.get()}
            self.packed.add(is_used)
        place = [start + steps.get(dim, 0) for dim, start in enumerate(self.starts)]
        return place, reduce(Value.__and__, map(Value.within, place, self.sizes), is_used)


@handles("vector.transfer_read", "vector.load", "vector.maskedload", "vector.expandload", "vector.gather")
def _read(lowering: FunctionLowering, op: Operation, mask: SSAValue | None = None) -> Sequence[Lowered]:
    b, source, type, groups = lowering.b, op.operands[0], op.results[0].type, operand_groups(op)
    if isinstance(types.element_of(source.type), VectorType):
        raise unsupported(op, "on a memref of vectors")
    lowered, is_tensor = lowering.values[source], isinstance(source.type, TensorType)
    storage = lowering.borrow(source) if is_tensor and not isinstance(lowered, Uniform) else None
    sizes = lowering.sizes(source) if is_tensor else sizes_of(lowering.scalar(source))
    transfer = _Transfer(lowering, op, sizes, len(extents(b, type)), mask)
    padding = groups.get("padding") or groups.get("pass_thru")
    outside = reader(lowering, padding[0]) if padding else lambda _: b.constant(0, types.element_of(type))

    def load(place: Sequence[Value]) -> Value:
        if isinstance(lowered, Value):
            return b.value("memref.load", (lowered, *place), lowered.element_type)
        return lowered.value if storage is None else value_at(storage, place)  # pyright: ignore[reportAttributeAccessIssue]

    def element_at(indices: Sequence[Value]) -> Value:
        (place, is_inside), element = transfer.locate(indices), b.variable(outside(indices))
        with b.when(is_inside):
            element.set(load(place))
        return element.get()

    return generated(lowering, op, element_at)


@handles("vector.transfer_write", "vector.store", "vector.maskedstore", "vector.compressstore", "vector.scatter")
def _write(lowering: FunctionLowering, op: Operation, mask: SSAValue | None = None) -> Sequence[Lowered]:
    b, groups = lowering.b, operand_groups(op)
    (vector,), (target,) = groups["valueToStore"], groups["base"]
    if types.encoding_of(target.type) is not None or isinstance(types.element_of(target.type), VectorType):
        raise unsupported(op, "on a sparse tensor or a memref of vectors")
    results = [lowering.take_writable(target, op)] if op.results else []
    memref, read = as_memref(results[0]) if results else lowering.scalar(target), reader(lowering, vector)
    transfer = _Transfer(lowering, op, sizes_of(memref), len(extents(b, vector.type)), mask)
    with each_index(extents(b, vector.type)) as indices:
        place, is_inside = transfer.locate(indices)
        with b.when(is_inside):
            b.op("memref.store", (read(indices), memref, *place))
    return results

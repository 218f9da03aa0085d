"""Checks of the ops that make, index, slice and reshape tensors and memrefs."""

import math
from collections.abc import Callable, Iterable, Sequence

from xdsl.dialects.builtin import ShapedType
from xdsl.ir import Operation

from sparsa.ir import types
from sparsa.ir.attributes import attribute, integer_of, operand_groups, reassociation_of, static_entries
from sparsa.ir.types import INDEX
from sparsa.ir.verify.checks import agree, check_region, checks, is_permutation, rank, require, same_elements, shape


def _total(extents: Sequence[int | None], combine: Callable[[Iterable[int]], int] = math.prod) -> int | None:
    return None if None in extents else combine(extent or 0 for extent in extents)


def _entries(op: Operation, name: str, count: int) -> list[int | None]:
    entries = static_entries(op, f"static_{name}")
    require(len(entries) == count, f"needs {count} entries in '{name}', but has {len(entries)}")
    given = operand_groups(op)[name]
    require(entries.count(None) == len(given), f"needs an operand for each dynamic entry of '{name}'")
    return entries


@checks("tensor.empty", "tensor.generate", "tensor.splat", "bufferization.alloc_tensor")
@checks("memref.alloc", "memref.alloca", "memref.realloc", "memref.view")
def _dynamic_sizes(op: Operation) -> None:
    groups = operand_groups(op)
    given = next(values for name, values in groups.items() if name.startswith(("dynamic", "sizes")))
    expected = 0 if groups.get("copy") else shape(op.results[0]).count(None)
    require(len(given) == expected, f"needs {expected} dynamic sizes, but has {len(given)}")


@checks("tensor.generate", "tensor.pad")
def _generator(op: Operation) -> None:
    result = op.results[0]
    check_region(op.regions[0], [INDEX] * rank(result), "tensor.yield", [types.element_of(result.type)])


@checks("tensor.extract", "tensor.insert", "memref.load", "memref.store", "memref.prefetch", "memref.atomic_rmw")
def _indexed(op: Operation) -> None:
    count = len(operand_groups(op)["indices"])
    expected = rank(op.operands[len(op.operands) - count - 1])
    require(count == expected, f"needs {expected} indices, but has {count}")


@checks("tensor.cast", "memref.cast", "memref.copy", "bufferization.clone", "tensor.bitcast")
@checks("bufferization.to_buffer", "bufferization.to_tensor", "bufferization.materialize_in_destination")
def _same_shape(op: Operation) -> None:
    source, target = (*op.operands, *op.results)[:2]
    require(target.type.name.endswith(("tensor", "memref")), "needs a tensor or a memref")
    if op.name != "tensor.bitcast":
        same_elements(source, target)
    if isinstance(source.type, ShapedType) and isinstance(target.type, ShapedType):
        require(agree(shape(source), shape(target)), f"operand type {source.type} and {target.type} are incompatible")


@checks("memref.realloc")
def _realloc(op: Operation) -> None:
    same_elements(op.operands[0], op.results[0])
    require(rank(op.operands[0]) == rank(op.results[0]) == 1, "needs memrefs of one dimension")


@checks("tensor.dim", "memref.dim")
def _dim(op: Operation) -> None:
    require(not isinstance(op.operands[0].type, ShapedType) or rank(op.operands[0]), "needs a source of rank 1 or more")


@checks("tensor.extract_slice", "memref.subview", "tensor.insert_slice", "tensor.parallel_insert_slice")
def _slice(op: Operation) -> None:
    part, whole = op.operands[:2] if "insert" in op.name else (op.results[0], op.operands[0])
    same_elements(part, whole)
    offsets, sizes, strides = (_entries(op, name, rank(whole)) for name in ("offsets", "sizes", "strides"))
    kept = list(shape(part))
    for size in sizes:
        if kept and kept[0] == size:
            kept.pop(0)
        else:
            require(size == 1, f"has sizes that do not give the type {part.type}")
    require(not kept, f"has sizes that do not give the type {part.type}")
    for dim, (offset, size, stride, extent) in enumerate(zip(offsets, sizes, strides, shape(whole))):
        require((offset or 0) >= 0 and (size or 0) >= 0, "needs offsets and sizes that are not negative")
        if offset is not None and size and stride is not None and extent is not None:
            require(0 <= offset + (size - 1) * stride < extent, f"runs out of bounds along dimension {dim}")


@checks("memref.reinterpret_cast")
def _reinterpret_cast(op: Operation) -> None:
    result = op.results[0]
    same_elements(op.operands[0], result)
    _entries(op, "offsets", 1)
    _entries(op, "strides", rank(result))
    require(agree(_entries(op, "sizes", rank(result)), shape(result)), "has sizes that do not give its result type")


@checks("tensor.collapse_shape", "tensor.expand_shape", "memref.collapse_shape", "memref.expand_shape")
def _reassociate(op: Operation) -> None:
    expands = "expand" in op.name
    narrow, wide = (op.operands[0], op.results[0])[:: 1 if expands else -1]
    same_elements(narrow, wide)
    groups = reassociation_of(op)
    require(len(groups) == rank(narrow) and all(groups), f"needs {rank(narrow)} groups of dimensions")
    if groups:
        listed = [dim for group in groups for dim in group]
        require(listed == list(range(rank(wide))), "needs contiguous groups of all dimensions")
    else:
        require(set(shape(wide)) <= {1}, "can reshape only extents of 1 to rank 0")
    merged = [_total([shape(wide)[dim] for dim in group]) for group in groups]
    require(agree(merged, shape(narrow)), f"cannot reshape between {narrow.type} and {wide.type}")
    if expands:
        require(agree(_entries(op, "output_shape", rank(wide)), shape(wide)), "has an output shape unlike its result's")


@checks("tensor.reshape", "memref.reshape")
def _reshape(op: Operation) -> None:
    (source, extents), result = op.operands, op.results[0]
    same_elements(source, result)
    is_list = rank(extents) == 1 and types.is_integer(types.element_of(extents.type))
    require(is_list, "needs a list of integers as its shape")
    if isinstance(result.type, ShapedType):
        require(shape(extents) == (rank(result),), "needs a shape with one entry for each dimension of its result")
        if isinstance(source.type, ShapedType):
            require(agree([_total(shape(source))], [_total(shape(result))]), "must keep the number of elements")


@checks("tensor.pad")
def _pad(op: Operation) -> None:
    source, result = op.operands[0], op.results[0]
    same_elements(source, result)
    parts = zip(_entries(op, "low", rank(source)), shape(source), _entries(op, "high", rank(source)))
    require(agree([_total(x, sum) for x in parts], shape(result)), f"has padding that does not give {result.type}")


@checks("tensor.concat", "sparse_tensor.concatenate")
def _concatenate(op: Operation) -> None:
    is_sparse, result = op.name != "tensor.concat", op.results[0]
    axis = integer_of(op, "dimension" if is_sparse else "dim")
    fewest = "two tensors" if is_sparse else "one tensor"
    require(len(op.operands) > is_sparse, f"needs at least {fewest} to concatenate")
    require(0 <= axis < rank(result), "has a concatenation dimension that is out of bounds")
    require(all(rank(x) == rank(result) for x in op.operands), "needs inputs of the rank of its result")
    same_elements(result, *op.operands)
    for dim, extent in enumerate(shape(result)):
        extents = [shape(x)[dim] for x in op.operands]
        if dim == axis:
            require(agree([_total(extents, sum)], [extent]), "needs the inputs' extents to add up to the result's")
        else:
            require(len({extent, *extents} - {None}) <= 1, f"needs equal extents in dimension {dim}")


@checks("tensor.gather", "tensor.scatter")
def _gather(op: Operation) -> None:
    part, whole = (op.results[0], op.operands[0]) if op.name == "tensor.gather" else op.operands[:2]
    dims, indices = list(attribute(op, f"{op.name.removeprefix('tensor.')}_dims").get_values()), op.operands[-1]
    same_elements(part, whole)
    require(dims and dims == sorted(set(dims) & set(range(rank(whole)))), "needs ascending dimensions within its rank")
    is_listed = shape(indices)[-1:] == (len(dims),) and types.is_integer(types.element_of(indices.type))
    require(is_listed, f"needs indices in rows of {len(dims)} integers")
    with_ones = [1 if dim in dims else extent for dim, extent in enumerate(shape(whole))]
    without = [extent for dim, extent in enumerate(shape(whole)) if dim not in dims]
    require(shape(part) in [(*shape(indices)[:-1], *x) for x in (with_ones, without)], f"cannot have {part.type}")


@checks("memref.transpose")
def _transpose(op: Operation) -> None:
    order, source, result = attribute(op, "permutation").data, op.operands[0], op.results[0]
    require(order.num_dims == rank(source) and is_permutation(order), "needs a permutation of the dimensions")
    same_elements(source, result)
    require(shape(result) == tuple(shape(source)[x.position] for x in order.results), "has the wrong result shape")
    require(rank(source) < 2 or types.is_strided(result.type), "needs a result with a layout")

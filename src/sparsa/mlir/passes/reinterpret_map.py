"""Rewrites kernels to see level coordinates only, as MLIR's `--sparse-reinterpret-map` does.

A(i, j) in CSC   =>   A'(j, i) in CSR, where A' = reinterpret_map A
A(i, j) in BSR   =>   A'(I, J, u, v), with i = I * 2 + u and j = J * 2 + v for the other operands
"""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap

from sparsa.compiler.passes import rewriting
from sparsa.compiler.passes.rewriting import building_before, rewrite, values_of
from sparsa.formats.encoding import Level
from sparsa.ir import types
from sparsa.ir.affine import evaluate, loop_indices
from sparsa.ir.attributes import integer_of
from sparsa.ir.builder import Builder
from sparsa.ir.generic import empty, generic_properties, sizes_of
from sparsa.ir.structured import indexing_maps, iterator_types
from sparsa.ir.value import Value
from sparsa.kernel.kernel import is_empty


def reinterpret_map(module: ModuleOp) -> None:
    """Rewrites each kernel, unless its operands disagree on a block size, or a block may be partial."""
    rewrite(module, {"linalg.generic": _demapped})


def _level_type(type: Attribute) -> Attribute:
    """The type whose dimensions are the levels of `type`."""
    encoding = types.encoding_of(type)
    if encoding is None:
        return type
    extents = encoding.level_shape(types.shape_of(type))
    levels = tuple(Level(number, level.type) for number, level in enumerate(encoding.levels))
    return types.tensor(types.element_of(type), extents, replace(encoding, levels=levels))


def _blocks(op: Operation) -> dict[int, int] | None:
    """The block size of each loop that must be split."""
    block_sizes: dict[int, set[int | None]] = {}
    for type, indexing in zip(op.operand_types, indexing_maps(op)):
        encoding = types.encoding_of(type)
        if encoding and encoding.slices:
            return None
        for level in encoding.levels if encoding else ():
            subscript, extent = indexing.results[level.dim], types.shape_of(type)[level.dim]
            if level.block and (not isinstance(subscript, AffineDimExpr) or extent is None or extent % level.block):
                return None
            for loop in subscript.used_dims():
                block_sizes.setdefault(loop, set()).add(level.block)
    if any(len(sizes) > 1 for sizes in block_sizes.values()):
        return None
    return {loop: size for loop, (size,) in sorted(block_sizes.items()) if size}


def _demapped(b: Builder, op: Operation) -> Sequence[Value] | None:
    blocks = _blocks(op)
    if blocks is None or all(_level_type(type) == type for type in op.operand_types):
        return None
    kinds = iterator_types(op)
    outer = [AffineExpr.dimension(loop) for loop in range(len(kinds))]
    inner = {loop: AffineExpr.dimension(len(kinds) + number) for number, loop in enumerate(blocks)}
    whole = [x * blocks[loop] + inner[loop] if loop in blocks else x for loop, x in enumerate(outer)]
    maps = []
    for type, indexing in zip(op.operand_types, indexing_maps(op)):
        subscripts = [x.replace_dims_and_symbols(whole, ()) for x in indexing.results]
        if encoding := types.encoding_of(type):
            loops = [min(x.used_dims(), default=0) for x in indexing.results]
            subscripts = [
                (outer if x.divisor else inner)[loops[x.dim]] if x.block else subscripts[x.dim] for x in encoding.levels
            ]
        maps.append(AffineMap(len(kinds) + len(blocks), 0, tuple(subscripts)))
    for index in [x for x in op.walk() if x.name == "linalg.index" and integer_of(x, "dim") in blocks]:
        with building_before(index) as at:
            subscript = whole[integer_of(index, "dim")]
            value = evaluate(at, subscript, loop_indices(at, subscript.used_dims()))
        rewriting.replace(index, [value])
    operands = [_in_levels(x) for x in values_of(b, op.operands)]
    properties = generic_properties(len(operands) - len(op.results), maps, [*kinds, *(kinds[x] for x in blocks)])
    kernel = b.op(
        op.name, operands, list(map(_level_type, op.result_types)), properties, [op.detach_region(0)], op.attributes
    )
    return [_as(result, type) for result, type in zip(b.results(kernel), op.result_types)]


def _as(tensor: Value, type: Attribute) -> Value:
    return tensor if tensor.type == type else tensor.b.value("sparse_tensor.reinterpret_map", [tensor], type)


def _in_levels(tensor: Value) -> Value:
    type, encoding = _level_type(tensor.type), types.encoding_of(tensor.type)
    if encoding is None or type == tensor.type or not is_empty(tensor.ssa):
        return _as(tensor, type)
    return empty(tensor.b, type, lambda level: encoding.levels[level].size(sizes_of(tensor)))

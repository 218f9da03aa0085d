"""Joins arrays along an axis, or as blocks."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.annotations import ArrayLike, Operand, Result
from sparsa.array.arguments import one_axis
from sparsa.array.construction.assembling import checked_shape, from_valid_coords, index_dtype
from sparsa.array.construction.creation import asarray, full, full_like
from sparsa.array.execution import Traced, as_operand, evaluate, is_sparse
from sparsa.array.ops.elementwise import in_dtype
from sparsa.array.ops.entries import find
from sparsa.array.ops.operands import has_absent_cells, is_fill_of, is_same
from sparsa.array.ops.shaping import at_least, expand_dims, ravel, reshape
from sparsa.backend.target import host
from sparsa.errors import ArgumentError, OperandTypeError, ShapeError
from sparsa.graph import expressions as ex
from sparsa.graph.kind import checked_dtype
from sparsa.graph.nests import Loops, as_ndarray, converted
from sparsa.graph.nodes import Node, derived
from sparsa.graph.operations import Concatenate
from sparsa.graph.result_format import in_family_of, sized, unblocked

__all__ = ["block", "block_diag", "column_stack", "concatenate", "hstack", "stack", "vstack"]

LARGEST_STORED_BORDER = 4
"""In sizes of the array beside it. A larger border of one value may become the fill value of the whole."""


def _describe_concatenation(parameters: tuple[int, np.dtype], *nodes: Node) -> Node:
    axis, dtype = parameters
    shape = checked_shape(
        sum(x.shape[axis] for x in nodes) if dim == axis else size for dim, size in enumerate(nodes[0].shape)
    )
    nodes = tuple(in_dtype(node, dtype) for node in nodes)
    model = next((node for node in nodes if node.is_sparse), None)
    if model is None:
        return derived(Concatenate(axis), list(map(as_ndarray, nodes)), shape, dtype, None)
    own = unblocked(model.encoding, model.shape, keeps_dense=True)
    is_direct = all(level.type.full for level in own.levels[: own.dim_order.index(axis)])
    # Under an entry that only some arrays have, a last dense level would lack the others' fill value.
    joined = (own if is_direct else unblocked(own, shape)).with_widths(0, 0)
    sources = [
        x if x.is_sparse and x.encoding.levels == joined.levels else converted(x, joined, model.fill) for x in nodes
    ]
    encoding = sized(joined, shape, [source.kind for source in sources])
    result = derived(Concatenate(axis), sources, shape, dtype, encoding, model.fill)
    return result if joined.levels == own.levels else converted(result, own.with_widths(0, 0))


def _describe_refilling(dtype: np.dtype, node: Node, fill: Node) -> Node:
    loops = Loops()
    value = ex.cast(loops.value(node), dtype)
    format = in_family_of(node, node.shape).with_widths(0, 0)
    is_kept = ex.differs(value, loops.value(fill))
    return loops.finish(ex.select(is_kept, value), fill=None if fill.sign == 0 else fill, format=format)


def _with_one_fill(parts: list[Result], dtype: np.dtype) -> list[Result]:
    """The parts with one fill value: the one that the most absent cells have, so that the fewest must be stored."""
    fills = {n: part.fill_value for n, part in enumerate(parts) if has_absent_cells(part)}
    if not any(fills.values()):
        return parts
    # Adding zero turns -0.0 into 0.
    typed = {n: np.asarray(fill).astype(dtype) + dtype.type(0) for n, fill in fills.items()}
    firsts = {n: next(m for m in typed if is_same(typed[m], fill)) for n, fill in typed.items()}
    if len(set(firsts.values())) == 1:
        return parts
    absent: Counter[int] = Counter()
    for n, first in firsts.items():
        absent[first] += parts[n].size - parts[n].nnz
    ((best, _),) = absent.most_common(1)
    fill = np.asarray(typed[best])
    return [
        part if firsts.get(n, best) == best else evaluate(_describe_refilling, dtype, part, fill)
        for n, part in enumerate(parts)
    ]


def concatenate(
    arrays: Iterable[ArrayLike], axis: int | None = 0, *, dtype: DTypeLike | None = None, format: str | None = None
) -> Result:
    """Arrays joined along an axis, in the format of the first sparse one unless another is given.

    Of several fill values, the result has the one that leaves the least to store.
    """
    parts = [as_operand(array) if axis is not None else ravel(array) for array in arrays]
    if not parts:
        raise ArgumentError("concatenate needs at least one array")
    first = parts[0].shape
    dim = one_axis(axis or 0, len(first))
    for number, shape in enumerate(part.shape for part in parts):
        if len(shape) != len(first) or shape[:dim] + shape[dim + 1 :] != first[:dim] + first[dim + 1 :]:
            raise ShapeError(f"array {number} has the shape {shape}, which cannot join {first} along axis {dim}")
    common = checked_dtype(np.result_type(*(part.dtype for part in parts)) if dtype is None else np.dtype(dtype))
    parts, most = _with_one_fill(parts, common), host().tuning.most_joined_at_once
    while True:
        # Long lists are joined in rounds, so that their length compiles nothing new.
        groups = [parts[start : start + most] for start in range(0, len(parts), most)]
        parts = [evaluate(_describe_concatenation, (dim, common), *group) for group in groups]
        if len(parts) == 1:
            return parts[0] if format is None else asarray(parts[0], format)


def stack(arrays: Iterable[ArrayLike], axis: int = 0, *, dtype: DTypeLike | None = None) -> Result:
    """Arrays of one shape joined along a new axis."""
    return concatenate([expand_dims(array, axis) for array in arrays], axis, dtype=dtype)


def vstack(arrays: Iterable[ArrayLike], format: str | None = None, dtype: DTypeLike | None = None) -> Result:
    """Arrays joined along their first axis; vectors become rows."""
    return concatenate([at_least(2, array) for array in arrays], dtype=dtype, format=format)


def hstack(arrays: Iterable[ArrayLike], format: str | None = None, dtype: DTypeLike | None = None) -> Result:
    """Arrays joined along their second axis; vectors along their only one."""
    parts = [at_least(1, array) for array in arrays]
    return concatenate(parts, int(bool(parts) and parts[0].ndim > 1), dtype=dtype, format=format)


def column_stack(arrays: Iterable[ArrayLike]) -> Result:
    """Arrays joined along their second axis; vectors become columns."""
    return concatenate([reshape(x, (-1, 1)) if x.ndim < 2 else x for x in map(as_operand, arrays)], 1)


def constant_like(array: Operand, value: np.ndarray, shape: Sequence[int]) -> Result:
    """An array of one value to join to `array`. It is sparse if that is the fill value, or may become it."""
    is_large = has_absent_cells(array) and math.prod(shape) > LARGEST_STORED_BORDER * array.size
    if is_large or is_fill_of(array, value):
        return full_like(array, value, value.dtype, shape=shape)
    return np.broadcast_to(value, shape)


def _nesting(blocks: ArrayLike) -> int:
    if type(blocks) is tuple:
        raise OperandTypeError("block takes nested lists, not tuples")
    if type(blocks) is not list:
        return 0
    depths = set(map(_nesting, blocks))
    if len(depths) != 1:
        raise ArgumentError("the lists of blocks must not be empty, and must all be nested equally deep")
    return 1 + depths.pop()


def _leaves(blocks: ArrayLike, place: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Result]]:
    if type(blocks) is list:
        for number, inner in enumerate(blocks):
            yield from _leaves(inner, (*place, number))
    elif blocks is not None:
        yield place, as_operand(blocks)


def block(blocks: list[ArrayLike], format: str | None = None) -> Result:
    """An array from nested lists of blocks, as `numpy.block`. As in SciPy's `block_array`, None is a block of zeros."""
    depth, given = _nesting(blocks), dict(_leaves(blocks))
    if not given:
        raise ArgumentError("block needs at least one array")
    rank = max(depth, *(part.ndim for part in given.values()))
    given = {place: at_least(rank, part) for place, part in given.items()}
    model = next(filter(is_sparse, given.values()), next(iter(given.values())))
    sizes = {(axis, n): x.shape[axis] for place, x in given.items() for axis, n in enumerate(place, rank - depth)}

    def joined(inner: ArrayLike, place: tuple[int, ...]) -> Result:
        if type(inner) is list:
            return concatenate([joined(x, (*place, n)) for n, x in enumerate(inner)], len(place) - depth)
        if inner is not None:
            return given[place]
        shape = [sizes.get(key, 0) for key in enumerate(place, rank - depth)]
        shape = (*model.shape[: rank - depth], *shape)
        return full_like(model, 0, shape=shape) if has_absent_cells(model) else np.zeros(shape, model.dtype)

    result = joined(blocks, ())
    return result if format is None else asarray(result, format)


def _strip(part: Operand, start: int, width: int) -> Result:
    """The rows of a block-diagonal matrix that hold this block."""
    rows, columns = part.shape
    left, right = (full((rows, size), 0, part.dtype, "coo") for size in (start, width - start - columns))
    return concatenate([left, part, right], 1)


def block_diag(blocks: Iterable[ArrayLike], format: str | None = None, dtype: DTypeLike | None = None) -> Result:
    """The sparse matrix with these matrices along its diagonal. A vector counts as a row.

    It is CSR by default, or COO if a block has far more rows than entries and no dense level.
    """
    parts = [at_least(2, part) for part in blocks]
    if not parts or any(part.ndim != 2 for part in parts):
        raise ShapeError(f"block_diag takes one matrix or more, not the shapes {[part.shape for part in parts]}")
    if any(isinstance(part, Traced) for part in parts):
        raise OperandTypeError("under jit, block_diag takes no traced arrays; use block")
    ends = [list(accumulate((part.shape[dim] for part in parts), initial=0)) for dim in range(2)]
    shape = checked_shape(own[-1] for own in ends)
    listed = [x._kind for x in parts if is_sparse(x) and not x._encoding.levels[0].type.full]
    format = format or ("coo" if any(kind.is_hypersparse for kind in listed) else "csr")
    if any(has_absent_cells(part) and part.fill_value for part in parts):
        return asarray(concatenate(map(_strip, parts, ends[1], [shape[1]] * len(parts))), format, dtype)
    rows, columns, values = zip(*map(find, parts))
    coords = [np.empty(sum(map(len, values)), index_dtype(max(shape))) for _ in shape]
    places = list(pairwise(accumulate(map(len, values), initial=0)))
    for joined, pieces, starts in zip(coords, (rows, columns), ends):
        for piece, start, place in zip(pieces, starts, places):
            np.add(piece, start, out=joined[slice(*place)], casting="unsafe")
    # Each block's entries are sorted, and follow those of the blocks before it.
    return asarray(from_valid_coords(coords, np.concatenate(values), shape), format, dtype)

"""Joins arrays along an axis, or as blocks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.arguments import one_axis
from sparsa.array.assembling import checked_shape, from_valid_coords, index_dtype
from sparsa.array.creation import asarray, full_like
from sparsa.array.elementwise import in_dtype
from sparsa.array.entries import find
from sparsa.array.execution import Traced, as_operand, evaluate, is_sparse
from sparsa.array.graph import Node, derived
from sparsa.array.kind import checked_dtype
from sparsa.array.nests import converted
from sparsa.array.result_format import sized, unblocked
from sparsa.array.shaping import at_least, expand_dims, ravel, reshape
from sparsa.array.stored_array import StoredArray
from sparsa.errors import ArgumentError, OperandTypeError, ShapeError
from sparsa.formats.encoding import row_major

__all__ = ["block", "block_diag", "column_stack", "concatenate", "hstack", "stack", "vstack"]

MOST_JOINED_AT_ONCE = 4
"""Longer lists are joined in rounds, so that their length compiles nothing new."""


def _describe_concatenation(parameters: tuple[int, np.dtype], *nodes: Node) -> Node:
    axis, dtype = parameters
    shape = checked_shape(
        sum(x.shape[axis] for x in nodes) if dim == axis else size for dim, size in enumerate(nodes[0].shape)
    )
    nodes = tuple(in_dtype(node, dtype) for node in nodes)
    model = next((node for node in nodes if node.is_sparse), None)
    if model is None:
        dense = [node if node.kind.encoding is None else converted(node, row_major(node.ndim)) for node in nodes]
        return derived("concatenate", (axis,), dense, shape, dtype, None)
    own = unblocked(model.encoding, model.shape, keeps_dense=True)
    is_direct = all(level.type.full for level in own.levels[: own.dim_order.index(axis)])
    # Under an entry that only some arrays have, a last dense level would lack the others' fill value.
    joined = (own if is_direct else unblocked(own, shape)).with_widths(0, 0)
    sources = [
        x if x.is_sparse and x.encoding.levels == joined.levels else converted(x, joined, model.fill) for x in nodes
    ]
    encoding = sized(joined, shape, [source.kind for source in sources])
    result = derived("concatenate", (axis,), sources, shape, dtype, encoding, model.fill)
    return result if joined.levels == own.levels else converted(result, own.with_widths(0, 0))


def _check_fills(arrays: Sequence[Any]) -> None:
    fills = [array.fill_value for array in arrays if isinstance(array, StoredArray) and array._kind.is_sparse]
    traced = {array._node.fill for array in arrays if isinstance(array, Traced) and array._node.is_sparse}
    differ = any(fill != fills[0] and (fill == fill or fills[0] == fills[0]) for fill in fills)
    if differ or len(traced) > 1 or (traced and fills and (traced != {None} or fills[0])):
        raise ArgumentError("sparse arrays can be joined only if they have one fill value")


def concatenate(
    arrays: Iterable[Any], axis: int | None = 0, *, dtype: DTypeLike | None = None, format: str | None = None
) -> Any:
    """Arrays joined along an axis, in the format of the first sparse one unless another is given."""
    parts = [as_operand(array) if axis is not None else ravel(array) for array in arrays]
    if not parts:
        raise ArgumentError("concatenate needs at least one array")
    first = parts[0].shape
    dim = one_axis(axis or 0, len(first))
    for number, shape in enumerate(part.shape for part in parts):
        if len(shape) != len(first) or shape[:dim] + shape[dim + 1 :] != first[:dim] + first[dim + 1 :]:
            raise ShapeError(f"array {number} has the shape {shape}, which cannot join {first} along axis {dim}")
    _check_fills(parts)
    parameters = (
        dim,
        checked_dtype(np.result_type(*(part.dtype for part in parts)) if dtype is None else np.dtype(dtype)),
    )
    while True:
        rounds = range(0, len(parts), MOST_JOINED_AT_ONCE)
        parts = [evaluate(_describe_concatenation, parameters, *parts[n : n + MOST_JOINED_AT_ONCE]) for n in rounds]
        if len(parts) == 1:
            return parts[0] if format is None else asarray(parts[0], format)


def stack(arrays: Iterable[Any], axis: int = 0, *, dtype: DTypeLike | None = None) -> Any:
    """Arrays of one shape joined along a new axis."""
    return concatenate([expand_dims(array, axis) for array in arrays], axis, dtype=dtype)


def vstack(arrays: Iterable[Any], format: str | None = None, dtype: DTypeLike | None = None) -> Any:
    """Arrays joined along their first axis; vectors become rows."""
    return concatenate([at_least(2, array) for array in arrays], dtype=dtype, format=format)


def hstack(arrays: Iterable[Any], format: str | None = None, dtype: DTypeLike | None = None) -> Any:
    """Arrays joined along their second axis; vectors along their only one."""
    parts = [at_least(1, array) for array in arrays]
    return concatenate(parts, int(bool(parts) and parts[0].ndim > 1), dtype=dtype, format=format)


def column_stack(arrays: Iterable[Any]) -> Any:
    """Arrays joined along their second axis; vectors become columns."""
    return concatenate([reshape(x, (-1, 1)) if x.ndim < 2 else x for x in map(as_operand, arrays)], 1)


def is_fill_of(array: Any, value: Any) -> bool:
    """Whether the array is sparse, and is known to hold this value where it has no entry."""
    if not is_sparse(array) or (isinstance(array, Traced) and array._node.fill):
        return False
    value, fill = np.asarray(value).astype(array.dtype), array.fill_value
    return bool(value == fill or (value != value and fill != fill))


def constant_like(array: Any, value: Any, shape: Sequence[int]) -> Any:
    """An array of one value to join to `array`. It stores nothing if that is the fill value."""
    if is_fill_of(array, value):
        return full_like(array, value, shape=shape)
    return np.broadcast_to(np.asarray(value).astype(array.dtype), shape)


def _nesting(blocks: Any) -> int:
    if type(blocks) is tuple:
        raise OperandTypeError("block takes nested lists, not tuples")
    if type(blocks) is not list:
        return 0
    depths = set(map(_nesting, blocks))
    if len(depths) != 1:
        raise ArgumentError("the lists of blocks must not be empty, and must all be nested equally deep")
    return 1 + depths.pop()


def _leaves(blocks: Any, place: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Any]]:
    if type(blocks) is list:
        for number, inner in enumerate(blocks):
            yield from _leaves(inner, (*place, number))
    elif blocks is not None:
        yield place, as_operand(blocks)


def block(blocks: list[Any], format: str | None = None) -> Any:
    """An array from nested lists of blocks, as `numpy.block`. As in SciPy's `block_array`, None is a block of zeros."""
    depth, given = _nesting(blocks), dict(_leaves(blocks))
    if not given:
        raise ArgumentError("block needs at least one array")
    rank = max(depth, *(part.ndim for part in given.values()))
    given = {place: at_least(rank, part) for place, part in given.items()}
    model = next(filter(is_sparse, given.values()), next(iter(given.values())))
    sizes = {(axis, n): x.shape[axis] for place, x in given.items() for axis, n in enumerate(place, rank - depth)}

    def joined(inner: Any, place: tuple[int, ...]) -> Any:
        if type(inner) is list:
            return concatenate([joined(x, (*place, n)) for n, x in enumerate(inner)], len(place) - depth)
        if inner is not None:
            return given[place]
        shape = [sizes.get(key, 0) for key in enumerate(place, rank - depth)]
        return constant_like(model, 0, (*model.shape[: rank - depth], *shape))

    result = joined(blocks, ())
    return result if format is None else asarray(result, format)


def block_diag(blocks: Iterable[Any], format: str = "csr", dtype: DTypeLike | None = None) -> Any:
    """The sparse matrix with these matrices along its diagonal. A vector counts as a row."""
    parts = [at_least(2, part) for part in blocks]
    if not parts or any(part.ndim != 2 for part in parts):
        raise ShapeError(f"block_diag takes one matrix or more, not the shapes {[part.shape for part in parts]}")
    rows, columns, values = zip(*map(find, parts))
    ends = [list(accumulate((part.shape[dim] for part in parts), initial=0)) for dim in range(2)]
    shape = checked_shape(own[-1] for own in ends)
    coords = [np.empty(sum(map(len, values)), index_dtype(max(shape))) for _ in shape]
    places = list(pairwise(accumulate(map(len, values), initial=0)))
    for joined, pieces, starts in zip(coords, (rows, columns), ends):
        for piece, start, place in zip(pieces, starts, places):
            np.add(piece, start, out=joined[slice(*place)], casting="unsafe")
    # Each block's entries are sorted, and follow those of the blocks before it.
    return asarray(from_valid_coords(coords, np.concatenate(values), shape), format, dtype)

"""NumPy's functions that are made of slicing and joining."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sparsa.array.annotations import ArrayLike, Operand, Result
from sparsa.array.arguments import Axes, integer, normalized_axes, one_axis
from sparsa.array.construction.assembling import checked_shape
from sparsa.array.execution import as_operand, evaluate
from sparsa.array.ops.casting import conversion_errors
from sparsa.array.ops.elementwise import elementwise
from sparsa.array.ops.entries import find
from sparsa.array.ops.indexing import take
from sparsa.array.ops.joining import concatenate, constant_like
from sparsa.array.ops.keys import parse_key
from sparsa.array.ops.long_axes import is_long, occupied, relocated, without
from sparsa.array.ops.operands import has_absent_cells, is_fill_of, known, known_dense
from sparsa.array.ops.shaping import at_least, broadcast_to, expand_dims, ravel, reshape
from sparsa.errors import ArgumentError, OperandTypeError, ShapeError
from sparsa.graph.expressions import INT64
from sparsa.graph.nests import walkable
from sparsa.graph.nodes import Node, constant, derived
from sparsa.graph.operations import Shift
from sparsa.graph.result_format import sized, unblocked

__all__ = ["array_split", "delete", "diff", "flip", "pad", "repeat", "roll", "split", "tile"]

_PADDED_BY_COPYING = {
    "edge": [slice(-1, None)],
    "reflect": [slice(-2, 0, -1), slice(None)],
    "symmetric": [slice(None, None, -1), slice(None)],
    "wrap": [slice(None)],
}
"""For each mode, the parts of an array that follow its end over and over."""


def _along(array: ArrayLike, axis: int, part: slice) -> Result:
    return array[(slice(None),) * axis + (part,)]


def _resized(array: Operand, axis: int, size: int) -> tuple[int, ...]:
    return (*array.shape[:axis], size, *array.shape[axis + 1 :])


def _with_axis(array: ArrayLike, axis: int | None) -> tuple[Result, int]:
    """No axis means the flattened array."""
    array = as_operand(array)
    return (ravel(array), 0) if axis is None else (array, one_axis(axis, array.ndim))


def _count(value: ArrayLike, what: str) -> int:
    if (count := integer(known(value), what)) < 0:
        raise ArgumentError(f"{what} must not be negative, and is {count}")
    return count


def flip(array: ArrayLike, axis: Axes = None) -> Result:
    """The array with some axes, or all, in reverse."""
    array = as_operand(array)
    axes = normalized_axes(axis, array.ndim)
    return array[tuple(slice(None, None, -1 if dim in axes else 1) for dim in range(array.ndim))]


def roll(array: ArrayLike, shift: ArrayLike, axis: ArrayLike = None) -> Result:
    """The array with its entries moved cyclically along some axes, or in row-major order."""
    array = as_operand(array)
    if axis is None:
        return reshape(roll(ravel(array), shift, 0), array.shape)
    for step, dim in np.broadcast(known(shift), axis):
        dim = one_axis(dim, array.ndim)
        cut = -integer(step, "a shift") % (array.shape[dim] or 1)
        array = concatenate([_along(array, dim, slice(cut, None)), _along(array, dim, slice(cut))], dim)
    return array


def _describe_margins(pairs: tuple[tuple[int, int], ...], node: Node) -> Node:
    shape = checked_shape(size + sum(pair) for size, pair in zip(node.shape, pairs))
    encoding = sized(unblocked(node.encoding, shape).with_widths(0, 0), shape, [node.kind])
    offsets = constant([before for before, _ in pairs], INT64)
    return derived(Shift(), [walkable(node), offsets], shape, node.dtype, encoding, node.fill)


def pad(array: ArrayLike, pad_width: ArrayLike, mode: str = "constant", *, constant_values: ArrayLike = 0) -> Result:
    """The array with a border, as `numpy.pad` in the modes constant, edge, reflect, symmetric and wrap."""
    array = as_operand(array)
    if mode != "constant" and mode not in _PADDED_BY_COPYING:
        raise ArgumentError(f"the mode of pad must be one of constant, {', '.join(_PADDED_BY_COPYING)}, not {mode!r}")
    try:
        widths, values = (np.broadcast_to(known(x), (array.ndim, 2)) for x in (pad_width, constant_values))
    except ValueError:
        raise ShapeError(f"pad takes a number, a pair, or a pair for each of {array.ndim} axes") from None
    pairs = tuple((_count(before, "a width"), _count(after, "a width")) for before, after in widths.tolist())
    if mode != "constant":
        for axis, pair in enumerate(pairs):
            array = _padded_by_copying(array, axis, pair, mode) if any(pair) else array
        return array
    typed = np.empty(values.shape, array.dtype)
    with conversion_errors(array.dtype):
        for place, value in np.ndenumerate(values):
            typed[place] = value
    if array.ndim and all(is_fill_of(array, value) for value in typed.flat):
        return evaluate(_describe_margins, pairs, array)
    for axis, pair in enumerate(pairs):
        if any(pair):
            first, last = (constant_like(array, x, _resized(array, axis, n)) for x, n in zip(typed[axis], pair))
            array = concatenate([first, array, last], axis)
    return array


def _padded_by_copying(array: Operand, axis: int, widths: tuple[int, int], mode: str) -> Result:
    size = array.shape[axis]
    if not size:
        raise ShapeError(f"axis {axis} is empty, so pad has nothing to copy in the mode {mode!r}")
    if not is_long(array, size + sum(widths)):
        return take(array, np.pad(np.arange(size), widths, mode), axis)  # pyright: ignore
    first = flip(_continuation(flip(array, axis), axis, widths[0], mode), axis)
    return concatenate([first, array, _continuation(array, axis, widths[1], mode)], axis)


def _continuation(array: Operand, axis: int, width: int, mode: str) -> Result:
    """The border that follows the array along an axis."""
    period = concatenate([_along(array, axis, part) for part in _PADDED_BY_COPYING[mode]], axis)
    return _along(_tiled(period, axis, -(-width // period.shape[axis])), axis, slice(width))


def _tiled(array: Operand, axis: int, count: int) -> Result:
    tiled = array if count else _along(array, axis, slice(0))
    for digit in f"{count:b}"[1:]:
        tiled = concatenate([tiled, tiled, *[array] * int(digit)], axis)
    return tiled


def tile(array: ArrayLike, reps: int | Sequence[int]) -> Result:
    """The whole array several times over along its last axes."""
    counts = [_count(count, "a count") for count in np.atleast_1d(known(reps))]
    array = at_least(len(counts), array)
    for axis, count in enumerate(counts, array.ndim - len(counts)):
        array = _tiled(array, axis, count)
    return array


def repeat(array: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> Result:
    """Each slice along an axis, or each entry, several times over."""
    array, axis = _with_axis(array, axis)
    counts = as_operand(known(repeats))
    if counts.size != 1:
        return _repeated_unevenly(array, counts, axis)
    count, spread = _count(counts.item(), "a count"), expand_dims(array, axis + 1)
    spread = broadcast_to(spread, _resized(spread, axis + 1, count))
    return reshape(spread, _resized(array, axis, array.shape[axis] * count))


def _repeated_unevenly(array: Operand, counts: ArrayLike, axis: int) -> Result:
    size = array.shape[axis]
    if counts.shape != (size,):
        raise ShapeError(f"repeat takes one count, or {size} for axis {axis}, not an array of shape {counts.shape}")
    if size and counts.dtype.kind not in "biu":
        raise OperandTypeError(f"the counts of repeat must be integers, not of dtype {counts.dtype}")
    counts = counts.astype(np.int64)
    if size:
        _count(counts.min(), "a count")
    total = int(counts.sum())
    if not is_long(array, max(size, total)):
        return take(array, np.repeat(np.arange(size), known_dense(counts)), axis)
    sources, usual = occupied(array, axis), counts.fill_value if has_absent_cells(counts) else 0
    unusual, excess = find(elementwise(np.subtract, counts, usual))
    starts = usual * sources + np.append(0, np.cumsum(excess))[np.searchsorted(unusual, sources)]
    copies = known_dense(take(counts, sources, 0))
    places = np.arange(copies.sum()) + np.repeat(starts - (np.cumsum(copies) - copies), copies)
    return relocated(array, axis, np.repeat(sources, copies), places, total)


def _border(array: Operand, value: ArrayLike, axis: int) -> Result:
    """One slice of a scalar, to join to the array."""
    shape = _resized(array, axis, 1)
    if not has_absent_cells(array):
        return broadcast_to(value, shape)
    return constant_like(array, np.asarray(known_dense(value)), shape)


def diff(array: ArrayLike, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None) -> Result:
    """The differences of neighbours along an axis, taken `n` times."""
    array, axis = _with_axis(array, integer(axis, "the axis"))
    if not _count(n, "n"):
        return array
    parts = [as_operand(part) for part in (prepend, array, append) if part is not None]
    if len(parts) > 1:
        array = concatenate([x if x.ndim else _border(array, x, axis) for x in parts], axis)
    subtract = np.not_equal if array.dtype == bool else np.subtract
    for _ in range(n):
        array = subtract(_along(array, axis, slice(1, None)), _along(array, axis, slice(-1)))
    return array


def delete(array: ArrayLike, obj: ArrayLike, axis: int | None = None) -> Result:
    """The array without the slices at these positions along an axis."""
    array, axis = _with_axis(array, axis)
    key = parse_key((obj,), (array.shape[axis],), takes_traced_masks=True)
    (removed,) = key.items
    if key.complement is not None:
        return take(array, key.complement.holes, axis)
    if type(removed) is range:
        return without(array, axis, removed if removed.step > 0 else removed[::-1] or range(0))
    return without(array, axis, np.unique(removed))


def array_split(array: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[Result]:
    """The parts between these positions along an axis, or this many parts of nearly one size."""
    array, axis = _with_axis(array, integer(axis, "the axis"))
    indices_or_sections = known(indices_or_sections)
    if np.ndim(indices_or_sections):
        edges = [0, *indices_or_sections, None]
    elif count := _count(indices_or_sections, "the number of parts"):
        size, longer = divmod(array.shape[axis], count)
        edges = [number * size + min(number, longer) for number in range(count + 1)]
    else:
        raise ArgumentError("an array cannot be split into 0 parts")
    return [_along(array, axis, slice(*pair)) for pair in pairwise(edges)]


def split(array: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[Result]:
    """As `array_split`, but a number of parts must divide the axis."""
    parts = array_split(array, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ShapeError(f"axis {axis} does not split into {len(parts)} equal parts; use array_split")
    return parts

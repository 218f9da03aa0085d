"""NumPy's functions that are made of slicing and joining."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from sparsa.array.arguments import integer, normalized_axes, one_axis
from sparsa.array.assembling import checked_shape
from sparsa.array.execution import as_operand, evaluate
from sparsa.array.expressions import INT64
from sparsa.array.graph import Node, constant, derived
from sparsa.array.indexing import take
from sparsa.array.joining import concatenate, constant_like, is_fill_of
from sparsa.array.nests import walkable
from sparsa.array.result_format import sized, unblocked
from sparsa.array.shaping import at_least, broadcast_to, expand_dims, ravel, reshape
from sparsa.array.stored_array import StoredArray
from sparsa.errors import ArgumentError, ShapeError

__all__ = ["array_split", "delete", "diff", "flip", "pad", "repeat", "roll", "split", "tile"]

_PADDED_BY_COPYING = ("edge", "reflect", "symmetric", "wrap")


def _along(array: Any, axis: int, part: slice) -> Any:
    return array[(slice(None),) * axis + (part,)]


def _resized(array: Any, axis: int, size: int) -> tuple[int, ...]:
    return (*array.shape[:axis], size, *array.shape[axis + 1 :])


def _with_axis(array: Any, axis: int | None) -> tuple[Any, int]:
    """No axis means the flattened array."""
    array = as_operand(array)
    return (ravel(array), 0) if axis is None else (array, one_axis(axis, array.ndim))


def _count(value: Any, what: str) -> int:
    if (count := integer(value, what)) < 0:
        raise ArgumentError(f"{what} must not be negative, and is {count}")
    return count


def flip(array: Any, axis: Any = None) -> Any:
    """The array with some axes, or all, in reverse."""
    array = as_operand(array)
    axes = normalized_axes(axis, array.ndim)
    return array[tuple(slice(None, None, -1 if dim in axes else 1) for dim in range(array.ndim))]


def roll(array: Any, shift: Any, axis: Any = None) -> Any:
    """The array with its entries moved cyclically along some axes, or in row-major order."""
    array = as_operand(array)
    if axis is None:
        return reshape(roll(ravel(array), shift, 0), array.shape)
    for step, dim in np.broadcast(shift, axis):
        dim = one_axis(dim, array.ndim)
        cut = -integer(step, "a shift") % (array.shape[dim] or 1)
        array = concatenate([_along(array, dim, slice(cut, None)), _along(array, dim, slice(cut))], dim)
    return array


def _describe_margins(pairs: tuple[tuple[int, int], ...], node: Node) -> Node:
    shape = checked_shape(size + sum(pair) for size, pair in zip(node.shape, pairs))
    encoding = sized(unblocked(node.encoding, shape).with_widths(0, 0), shape, [node.kind])
    offsets = constant([before for before, _ in pairs], INT64)
    return derived("shift", (), [walkable(node), offsets], shape, node.dtype, encoding, node.fill)


def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    """The array with a border, as `numpy.pad` in the modes constant, edge, reflect, symmetric and wrap."""
    array = as_operand(array)
    if mode != "constant" and mode not in _PADDED_BY_COPYING:
        raise ArgumentError(f"the mode of pad must be one of constant, {', '.join(_PADDED_BY_COPYING)}, not {mode!r}")
    try:
        widths, values = (np.broadcast_to(x, (array.ndim, 2)) for x in (pad_width, constant_values))
    except ValueError:
        raise ShapeError(f"pad takes a number, a pair, or a pair for each of {array.ndim} axes") from None
    pairs = tuple((_count(before, "a width"), _count(after, "a width")) for before, after in widths.tolist())
    if mode == "constant" and array.ndim and all(is_fill_of(array, value) for value in set(values.flat)):
        return evaluate(_describe_margins, pairs, array)
    for axis, ((before, after), own) in enumerate(zip(pairs, values)):
        if (before or after) and mode == "constant":
            first, last = (constant_like(array, x, _resized(array, axis, n)) for x, n in zip(own, (before, after)))
            array = concatenate([first, array, last], axis)
        elif before or after:
            array = take(array, np.pad(np.arange(array.shape[axis]), (before, after), mode), axis)
    return array


def tile(array: Any, reps: int | Sequence[int]) -> Any:
    """The whole array several times over along its last axes."""
    counts = [_count(count, "a count") for count in np.atleast_1d(reps)]
    array = at_least(len(counts), array)
    for axis, count in enumerate(counts, array.ndim - len(counts)):
        once, array = array, array if count else _along(array, axis, slice(0))
        for digit in f"{count:b}"[1:]:
            array = concatenate([array, array, *[once] * int(digit)], axis)
    return array


def repeat(array: Any, repeats: Any, axis: int | None = None) -> Any:
    """Each slice along an axis, or each entry, several times over."""
    array, axis = _with_axis(array, axis)
    counts = np.asarray(repeats.todense() if isinstance(repeats, StoredArray) else repeats)  # pyright: ignore
    if counts.size != 1:
        return take(array, np.repeat(np.arange(array.shape[axis]), counts), axis)
    count, spread = _count(counts.item(), "a count"), expand_dims(array, axis + 1)
    spread = broadcast_to(spread, _resized(spread, axis + 1, count))
    return reshape(spread, _resized(array, axis, array.shape[axis] * count))


def diff(array: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    """The differences of neighbours along an axis, taken `n` times."""
    array, axis = _with_axis(array, integer(axis, "the axis"))
    if not _count(n, "n"):
        return array
    parts = [as_operand(part) for part in (prepend, array, append) if part is not None]
    if len(parts) > 1:
        array = concatenate([x if x.ndim else broadcast_to(x, _resized(array, axis, 1)) for x in parts], axis)
    subtract = np.not_equal if array.dtype == bool else np.subtract
    for _ in range(n):
        array = subtract(_along(array, axis, slice(1, None)), _along(array, axis, slice(-1)))
    return array


def delete(array: Any, obj: Any, axis: int | None = None) -> Any:
    """The array without the slices at these positions along an axis."""
    array, axis = _with_axis(array, axis)
    return take(array, np.delete(np.arange(array.shape[axis]), obj), axis)


def array_split(array: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """The parts between these positions along an axis, or this many parts of nearly one size."""
    array, axis = _with_axis(array, integer(axis, "the axis"))
    if np.ndim(indices_or_sections):
        edges = [0, *indices_or_sections, None]
    elif count := _count(indices_or_sections, "the number of parts"):
        size, longer = divmod(array.shape[axis], count)
        edges = [number * size + min(number, longer) for number in range(count + 1)]
    else:
        raise ArgumentError("an array cannot be split into 0 parts")
    return [_along(array, axis, slice(*pair)) for pair in pairwise(edges)]


def split(array: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """As `array_split`, but a number of parts must divide the axis."""
    parts = array_split(array, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ShapeError(f"axis {axis} does not split into {len(parts)} equal parts; use array_split")
    return parts

"""Rearranges an axis that is too long to list, by listing only the slices along it that have entries."""

import numpy as np

from sparsa.array.annotations import Operand, Result
from sparsa.array.construction.assembling import checked_shape
from sparsa.array.execution import evaluate
from sparsa.array.ops.operands import has_absent_cells
from sparsa.array.ops.scattering import scattered, targets_of
from sparsa.array.tracing.traced import concrete
from sparsa.backend.target import host
from sparsa.formats.names import resolve_format
from sparsa.graph import expressions as ex
from sparsa.graph.nests import Loops
from sparsa.graph.nodes import Node


def is_long(array: Operand, extent: int) -> bool:
    """Whether a list of this many coordinates would dwarf what the array stores."""
    tuning = host().tuning
    is_large = extent > tuning.smallest_hypersparse_extent
    return is_large and has_absent_cells(array) and extent > tuning.hypersparse_ratio * array.nnz


def _describe_occupancy(axis: int, node: Node) -> Node:
    loops = Loops()
    body = ex.at(loops.stored(node, range(node.ndim)), ex.literal(True, ex.BOOL))
    return loops.finish(body, [axis], format=resolve_format("csf", 1))


def occupied(array: Operand, axis: int) -> np.ndarray:
    """The coordinates along an axis at which a sparse array has entries, in order."""
    _, coordinates, _ = evaluate(_describe_occupancy, axis, concrete(array))._buffers
    return coordinates.astype(np.int64)


def _describe_spreading(parameters: tuple[tuple[bool, ...], tuple[int, ...]], node: Node, *targets: Node) -> Node:
    is_listed, shape = parameters
    return scattered(node, is_listed, targets, shape, node, node.fill)


def relocated(array: Operand, axis: int, sources: np.ndarray, places: np.ndarray, extent: int) -> Result:
    """A sparse array whose axis has this extent, with the slices `sources` at these distinct places, and no others."""
    taken, others = array.take(sources, axis), [dim for dim in range(array.ndim) if dim != axis]
    items = [
        np.expand_dims(places, tuple(others)) if dim == axis else range(size) for dim, size in enumerate(array.shape)
    ]
    shape = checked_shape(extent if dim == axis else size for dim, size in enumerate(array.shape))
    targets = targets_of(items, taken.shape, others)
    return evaluate(_describe_spreading, (targets.is_listed, shape), taken, *targets.operands)


def without(array: Operand, axis: int, removed: range | np.ndarray) -> Result:
    """The array without the slices at these coordinates, which are distinct and in order."""
    size = array.shape[axis]
    if not is_long(array, size):
        is_kept = np.ones(size, bool)
        is_kept[slice(removed.start, removed.stop, removed.step) if isinstance(removed, range) else removed] = False
        return array.take(np.flatnonzero(is_kept), axis)
    sources = occupied(array, axis)
    before = _count_below(removed, sources)
    is_kept = _count_below(removed, sources + 1) == before
    return relocated(array, axis, sources[is_kept], (sources - before)[is_kept], size - len(removed))


def _count_below(coordinates: range | np.ndarray, limits: np.ndarray) -> np.ndarray:
    if isinstance(coordinates, range):
        return np.clip(-((coordinates.start - limits) // coordinates.step), 0, len(coordinates))
    return np.searchsorted(coordinates, limits)

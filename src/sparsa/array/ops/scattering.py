"""The inverse of indexing: moves the entries of an array to the cells that a key selects in a larger one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsa.formats.names import resolve_format
from sparsa.graph.nests import as_ndarray, rearranged
from sparsa.graph.nodes import Node, derived
from sparsa.graph.operations import Scatter
from sparsa.graph.result_format import in_family_of, sized

NOWHERE = -1
"""In a list of coordinates, it drops the entries that would go there."""


class Targets(NamedTuple):
    """Where each cell of a selection lies in the whole array, as the operands of `scattered`."""

    is_listed: tuple[bool, ...]
    """For each axis of the whole array, whether a list gives its coordinates."""
    operands: tuple[np.ndarray, ...]


def targets_of(items: Sequence[int | range | np.ndarray], lengths: Sequence[int], dims: Sequence[int]) -> Targets:
    """Where a key, with one item for each axis, puts the cells of a selection of the shape `lengths`.

    The ranges run along its `dims`. Each list has the selection's rank, and broadcasts to its shape.
    """
    maps, lists, ranged = [], [], iter(dims)
    for item in items:
        start, strides = 0, [0] * len(lengths)
        if isinstance(item, np.ndarray):
            strides = [math.prod(item.shape[dim + 1 :]) * (size > 1) for dim, size in enumerate(item.shape)]
            lists.append(item.reshape(-1))
        elif isinstance(item, range):
            start, strides[next(ranged)] = item.start, item.step if len(item) > 1 else 0
        else:
            start = item
        maps += [start, *strides]
    is_listed = tuple(isinstance(item, np.ndarray) for item in items)
    return Targets(is_listed, (np.array(lengths, np.int64), np.array(maps, np.int64), *lists))


def scattered(
    source: Node,
    is_listed: tuple[bool, ...],
    targets: Sequence[Node],
    shape: Sequence[int],
    model: Node,
    fill: Node | None = None,
) -> Node:
    """A sparse array of `model`'s family with each stored entry of `source`, broadcast. Those that meet add up."""
    source = rearranged(source) if source.is_sparse else as_ndarray(source)
    encoding = in_family_of(model, shape) if model.is_sparse else sized(resolve_format("coo", len(shape)), shape, [])
    return derived(Scatter(is_listed), [source, *targets], shape, source.dtype, encoding, fill)

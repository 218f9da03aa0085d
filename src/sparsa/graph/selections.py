"""Selections of an array as data: slices, lists, diagonals and single cells, and the nodes that carry them out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparsa.backend.target import host
from sparsa.formats.encoding import plain
from sparsa.formats.levels.compressed import Compressed
from sparsa.formats.selectors import Selector
from sparsa.graph import expressions as ex
from sparsa.graph.nests import Loops, as_ndarray, rearranged, walkable
from sparsa.graph.nodes import Node, constant, derived
from sparsa.graph.operations import Gather, IndexNest, Lookup, Reshape, SelectingNest
from sparsa.graph.result_format import alike, in_family_of, sized, unblocked

SPARSE_VECTOR = plain([Compressed()], [0])


class Pick(NamedTuple):
    """Chooses `length` coordinates of one dimension."""

    selector: Selector | None
    """None is by a selection matrix."""
    length: int
    source: Node
    """The matrix, the list, or else the bounds of a gather."""
    dim: int = 0
    """Whose start and step among those bounds apply."""


class Subarray(NamedTuple):
    """What is selected of an array."""

    picks: tuple[tuple[Pick, ...], ...]
    """For each dimension, those that apply in turn."""
    places: tuple[int | None, ...]
    """Each dimension's place in the result. Those that share one give a diagonal, and None has one coordinate."""

    def shape(self, source: Node) -> tuple[int, ...]:
        sizes = {x: own[-1].length if own else size for own, x, size in zip(self.picks, self.places, source.shape)}
        return tuple(sizes[place] for place in range(len(sizes) - (None in sizes)))

    @property
    def lists_cells(self) -> bool:
        """Whether several dimensions are picked by lists that go together."""
        is_listed = [any(pick.selector in (Selector.LIST, None) for pick in own) for own in self.picks]
        places = [place for place, listed in zip(self.places, is_listed) if listed and place is not None]
        return len(set(places)) < len(places)

    @property
    def is_lookup(self) -> bool:
        """Whether it has one list for each dimension, and all go together."""
        return set(self.places) == {0} and all(len(own) == 1 and own[0].selector is Selector.LIST for own in self.picks)

    def then(self, other: Subarray) -> Subarray:
        """What `other` selects of this."""
        picks = (own if place is None else own + other.picks[place] for own, place in zip(self.picks, self.places))
        return Subarray(tuple(picks), tuple(None if place is None else other.places[place] for place in self.places))


def selection_by(node: Node) -> tuple[Node, Subarray] | None:
    """The source and what is selected of it, if that is all that the node does. Single cells count as one vector."""
    match node.op, node.operands:
        case Gather(selectors), (source, bounds, *lists):
            picks, places, listed = [], [], iter(lists)
            for dim, selector in enumerate(map(Selector, selectors)):
                place = len(places) - places.count(None)
                places.append(None if selector is Selector.POINT else place)
                length = 1 if selector is Selector.POINT else node.shape[place]
                origin = (next(listed), 0) if selector is Selector.LIST else (bounds, dim)
                picks.append(() if selector is Selector.WHOLE else (Pick(selector, length, *origin),))
            return (source, Subarray(tuple(picks), tuple(places))) if any(picks) else None
        case Lookup(), (source, _, *lists):
            count = math.prod(node.shape)
            return source, Subarray(tuple((Pick(Selector.LIST, count, x),) for x in lists), (0,) * source.ndim)
        case SelectingNest(subscripts=((old, _), own)), (matrix, source) if None not in (old, *own):
            pick = Pick(None, matrix.shape[1], matrix)
            return source, Subarray(tuple((pick,) if loop == old else () for loop in own), tuple(range(len(own))))
        case IndexNest(subscripts=(own,), result=result, body=ex.Load(), combiner=None), (source,):
            if len(set(own)) < len(own) and None not in own and set(own) == set(result):
                return source, Subarray(((),) * len(own), tuple(map(result.index, own)))
    return None


def gathered(node: Node, selectors: Sequence[Selector], shape: Sequence[int], *indices: Node) -> Node:
    """Picks along each dimension. `indices` are the starts and steps of all dimensions, and then the lists."""
    kept, encoding = [dim for dim, selector in enumerate(selectors) if selector != Selector.POINT], None
    if not node.is_sparse:
        node = as_ndarray(node)
    else:
        node = walkable(node)
        encoding = unblocked(node.encoding, node.shape, keeps_dense=True)
        encoding = sized(encoding.with_widths(0, 0), shape, [node.kind])
        if len(kept) < node.ndim:
            dims = [dim for dim in encoding.dim_order if dim in kept]
            is_rooted = dims[0] == encoding.dim_order[0]
            encoding = alike(encoding, shape, [kept.index(dim) for dim in dims], shape[kept.index(dims[0])] * is_rooted)
    return derived(Gather(tuple(map(int, selectors))), [node, *indices], shape, node.dtype, encoding, node.fill)


def picked_by_matrix(node: Node, axis: int, matrix: Node) -> Node:
    """The array at the coordinates that `matrix[old, new]` lists for an axis, with one entry in each of its columns."""
    loops, shape = Loops(), (*node.shape[:axis], matrix.shape[1], *node.shape[axis + 1 :])
    format = in_family_of(node, shape).with_widths(0, 0) if node.is_sparse else None
    body = ex.at(loops.lookup(matrix, [axis, "new"]), loops.stored(node, range(node.ndim)))
    result = ["new" if dim == axis else dim for dim in range(node.ndim)]
    picked = loops.finish(body, result, fill=node.fill, format=format)
    return replace(picked, op=SelectingNest(*picked.op[1:]))


def reshaped(node: Node, shape: Sequence[int]) -> Node:
    """An ndarray in another shape."""
    return node if node.shape == tuple(shape) else derived(Reshape(()), [node], shape, node.dtype, None)


def picked(node: Node, dim: int, pick: Pick) -> Node:
    """The array with a pick made along one dimension, which stays even if one coordinate is picked."""
    shape = (*node.shape[:dim], pick.length, *node.shape[dim + 1 :])
    if pick.selector is None:
        return picked_by_matrix(rearranged(node), dim, pick.source)
    selectors = [Selector.WHOLE] * node.ndim
    selectors[dim] = Selector.RANGE if pick.selector is Selector.POINT else pick.selector
    if pick.selector is not Selector.LIST:
        return gathered(node, selectors, shape, _bounds_for(pick, dim))
    if node.is_sparse and pick.length > host().tuning.most_searched_in_each_fiber:
        node = rearranged(node, sorted(node.encoding.dim_order, key=dim.__ne__))
    return gathered(node, selectors, shape, constant([0], ex.INT64), reshaped(pick.source, [pick.length]))


def _bounds_for(pick: Pick, dim: int) -> Node:
    """Bounds that have the pick's start and step at this dimension."""
    if pick.dim == dim:
        return pick.source
    places = constant(np.tile([2 * pick.dim, 2 * pick.dim + 1], dim + 1), ex.INT64)
    return gathered(pick.source, [Selector.LIST], places.shape, places, places)


def looked_up(node: Node, subarray: Subarray) -> Node:
    """The vector of the cells of a lookup. It is sparse if the array is, with entries where that has them."""
    lists = [reshaped(pick.source, [pick.length]) for (pick,) in subarray.picks]

    def values_of(array: Node) -> Node:
        return derived(Lookup(), [array, constant(0, array.dtype), *lists], lists[0].shape, array.dtype, None)

    if not node.is_sparse:
        return values_of(as_ndarray(node))
    pattern, loops = Loops(), Loops()
    is_stored = values_of(pattern.finish(ex.at(pattern.stored(rearranged(node)), ex.literal(True, ex.BOOL))))
    return loops.finish(ex.select(loops.value(is_stored), loops.value(values_of(node))), format=SPARSE_VECTOR)

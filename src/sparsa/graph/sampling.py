"""Computes a dense product only where the sparse arrays beside it have entries, however many nests read it.

P = Q @ K;  C = A * P + B * tanh(P)     =>    M = A | B;  P = (Q @ K at M);  C = A * P + B * tanh(P)
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from sparsa.backend.target import host
from sparsa.graph import expressions as ex
from sparsa.graph.expressions import Expression
from sparsa.graph.kind import kind_of
from sparsa.graph.nests import Loops
from sparsa.graph.nodes import Node, readers_in
from sparsa.graph.operations import IndexNest, loops_in
from sparsa.graph.result_format import stores_zeros, unblocked
from sparsa.ir.scalar_table import Rule

Mask = tuple[Node, tuple[int, ...]]
"""A sparse array, and for each of its dimensions that of the array which it masks."""
Cover = tuple[Mask, ...] | None
"""Masks whose union holds all the places in question. None is everywhere."""


def restrict(node: Node, mask: Mask) -> None:
    """Makes a nest a sparse array that is computed only where the mask has entries."""
    (pattern, dims), nest = mask, node.nest
    body = ex.at(ex.Load(pattern.dtype, len(node.operands)), nest.body)
    encoding = unblocked(pattern.encoding, pattern.shape).transposed([dims.index(dim) for dim in range(node.ndim)])
    node.kind = kind_of(encoding, node.dtype, node.shape, 0 if pattern.kind.is_hypersparse else max(pattern.shape))
    node.operands, node.fixed = (*node.operands, pattern), None
    node.op = nest.replace(subscripts=(*nest.subscripts, tuple(nest.result[dim] for dim in dims)), body=body)


def read_as_dense(reader: Node, node: Node) -> None:
    """Lets a nest see a dense array's values where that is about to lose cells, which held its identity."""
    identity = None if node.nest.combiner is None else node.nest.combiner.identity

    def filled(leaf: ex.Leaf) -> Expression:
        is_read = isinstance(leaf, ex.Load) and reader.operands[leaf.operand] is node
        return ex.filled(leaf, identity) if is_read else leaf

    reader.op = reader.nest.replace(body=ex.rewrite(reader.nest.body, filled))


def sample(roots: Sequence[Node]) -> set[Node]:
    """Restricts in place each dense product, and each array that follows one, that is read only under masks."""
    readers = readers_in(roots)
    ranks: dict[Node, int] = {}
    """The most such arrays on any path to a node. A mask of lower rank than an array does not depend on it."""
    costly: dict[Node, None] = {}
    for node in readers:
        if _is_dense_nest(node) and (node.nest.combiner is not None or any(x in costly for x in node.operands)):
            costly[node] = None
        ranks[node] = max((ranks[x] for x in node.operands), default=0) + (node in costly)
    sampled, unions, order = set(), {}, {node: number for number, node in enumerate(readers)}
    for node in reversed(costly):
        own = [reader for reader in readers[node] if reader is not None and isinstance(reader.op, IndexNest)]
        own.sort(key=order.__getitem__)
        if len(own) < len(readers[node]):
            continue
        cover = _united(
            [_Places(reader, number, ranks).needed() for reader in own for number in _numbers(reader, node)]
        )
        if cover and len(cover) <= host().tuning.most_fused_sparse_operands:
            for reader in own:
                read_as_dense(reader, node)
            mask = unions.get((cover, node.dtype)) or unions.setdefault((cover, node.dtype), _union(cover, node.dtype))
            ranks.setdefault(mask[0], max(ranks[pattern] for pattern, _ in cover))
            restrict(node, mask)
            sampled.add(node)
    return sampled


def _numbers(reader: Node, node: Node) -> list[int]:
    return [number for number, operand in enumerate(reader.operands) if operand is node]


def _is_dense_nest(node: Node) -> bool:
    if not isinstance(node.op, IndexNest) or node.kind.encoding is not None or node.ndim < 2:
        return False
    is_given = None not in node.op.result and loops_in(node.op.subscripts) >= node.op.loops
    return is_given and all(operand.kind.is_canonical for operand in node.operands)


def _united(covers: Sequence[Cover]) -> Cover:
    return None if None in covers else tuple({mask: None for cover in covers for mask in cover or ()})


def _union(masks: Sequence[Mask], dtype: np.dtype) -> Mask:
    """It takes the dtype of the nest that reads it, where truth values would rule vectors out."""
    if len(masks) == 1:
        return masks[0]
    loops, dims = Loops(), tuple(range(masks[0][0].ndim))
    guard = reduce(ex.either, [loops.stored(pattern, own) for pattern, own in masks])
    return loops.finish(ex.at(guard, ex.literal(1, dtype)), dims), dims


class _Places:
    """Tells where a nest needs one of its operands, in terms of masks that do not depend on that."""

    def __init__(self, reader: Node, number: int, ranks: dict[Node, int]) -> None:
        self._reader, self._number, self._ranks = reader, number, ranks
        self._rank, self._visits = ranks[reader.operands[number]], 0

    def needed(self) -> Cover:
        loops = self._reader.nest.subscripts[self._number]
        if None in loops or len(set(loops)) < len(loops):
            return None
        return self._needed(self._reader.nest.body, {loop: dim for dim, loop in enumerate(loops)})

    def _needed(self, body: Expression, dims: dict[int | None, int]) -> Cover:
        if isinstance(body, ex.Load):
            return None if body.operand == self._number else ()
        parts = [self._needed(child, dims) for child in body.children]
        if isinstance(body, ex.Where) and parts[1] is None:
            parts[1] = self._nonzero(body.condition, dims)
        united = _united(parts)
        present = self._present(self._reader, body, dims) if united != () else None
        return present if united is None or (present is not None and len(present) < len(united)) else united

    def _nonzero(self, body: Expression, dims: dict[int | None, int]) -> Cover:
        match body:
            case ex.Cast(operand=inner):
                return self._nonzero(inner, dims)
            case ex.FilledIn(value=inner, fill=ex.Number(digits="0")):
                return self._present(self._reader, inner, dims)
        return None

    def _present(self, node: Node, body: Expression, dims: dict[int | None, int]) -> Cover:
        """Where a part of a nest's body may be present. `dims` maps its loops to the operand's dimensions."""
        if isinstance(body, ex.Load):
            return self._entries(node.operands[body.operand], [dims.get(x) for x in node.nest.subscripts[body.operand]])
        if body.rule is Rule.DENSIFIES:
            return None
        covers = [self._present(node, child, dims) for child in body.children]
        if body.rule is Rule.UNITES:
            return _united(covers)
        return min(filter(None, covers), key=len, default=None)

    def _entries(self, array: Node, dims: Sequence[int | None]) -> Cover:
        own = tuple(dim for dim in dims if dim is not None)
        if not array.is_sparse or not len(set(own)) == array.ndim == self._reader.operands[self._number].ndim:
            return None
        if self._ranks[array] < self._rank:
            return ((array, own),) if array.kind.is_canonical else None
        self._visits += 1
        is_exact = isinstance(array.op, IndexNest) and not stores_zeros(array.encoding, array.shape)
        if not is_exact or self._visits > host().tuning.most_fused_leaves:
            return None
        return self._present(array, array.nest.body, dict(zip(array.nest.result, own)))

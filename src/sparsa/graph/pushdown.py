"""Moves selections to the operands of the nests that they select from, so that only what is selected is computed.

    exp(Q @ K)[rows]      =>    exp(Q[rows] @ K)
    (A @ B).diagonal()    =>    d[i] = sum_k A[i,k] * B[k,i]
    (Q @ K)[i, j]         =>    c[n] = sum_k Q[i][n,k] * K[:, j][k,n]

Selections pass a nest if nothing reads it whole, and together they are the smaller.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sparsa.backend.target import host
from sparsa.formats.encoding import row_major
from sparsa.graph import expressions as ex
from sparsa.graph.nests import Loops, expands, extents_of, is_sum, is_view, with_index_operands
from sparsa.graph.nodes import Node, derived, in_order
from sparsa.graph.operations import Combiner, IndexNest, Lookup, Reshape, Subscripts, loops_in
from sparsa.graph.result_format import alike, sized
from sparsa.graph.selections import Pick, Subarray, looked_up, picked, selection_by


class Read(NamedTuple):
    """How a nest reads what is selected of an operand."""

    operand: Node
    subarray: Subarray
    loops: Subscripts


def push_selections(roots: Sequence[Node]) -> None:
    """Rewrites the graph in place."""
    nodes = in_order(roots)
    selections = {node: found for node in nodes if (found := selection_by(node)) is not None}
    if any(isinstance(source.op, IndexNest) for source, _ in selections.values()):
        _Pushdown(nodes, selections).rewrite(roots)


class _Pushdown:
    def __init__(self, nodes: Sequence[Node], selections: dict[Node, tuple[Node, Subarray]]) -> None:
        self._nodes, self._selections, self._tuning = nodes, selections, host().tuning
        self._terms: dict[Node, int] = {}
        """For each product that `expands`, and each array that follows one cell by cell: the terms of a cell."""
        self._computed: dict[tuple[Node, Subarray], Node] = {}
        """The subarrays that are computed without their arrays."""
        self._picked: dict[tuple[Node, int, Pick], Node] = {}
        for node in nodes:
            self._count_terms(node)

    def _count_terms(self, node: Node) -> None:
        if node in self._selections:
            terms = [self._terms[x] for x in self._selections[node][:1] if x in self._terms]
        elif isinstance(node.op, IndexNest):
            kept = {None, *node.op.result}
            followed = [x for x, own in zip(node.operands, node.op.subscripts) if kept >= set(own)]
            terms = [self._terms[x] for x in followed if x in self._terms]
            if expands(node):
                terms.append(math.prod(size for loop, size in extents_of(node).items() if loop not in kept))
        else:
            return
        if terms:
            self._terms[node] = max(terms)

    def rewrite(self, roots: Sequence[Node]) -> None:
        wanted: dict[Node, dict[Subarray, None]] = {node: {} for node in self._nodes}
        whole, passed = set(roots), {}
        for node in reversed(self._nodes):
            subarrays, is_whole = list(wanted[node]), node in whole
            is_passed = self._passes(node, subarrays, is_whole)
            passed[node] = subarrays if is_passed else []
            if is_whole or (subarrays and not is_passed):
                whole.add(node)
                source, own = self._selections.get(node, (None, None))
                if source is not None and own is not None and _is_plain(node):
                    wanted[source][own] = None
                    whole.update(x for x in node.operands if x is not source)
                else:
                    whole.update(node.operands)
            for subarray in passed[node]:
                for operand, own, _ in self._reads(node, subarray):
                    if _is_all(own):
                        whole.add(operand)
                    else:
                        wanted[operand][own] = None
                        whole.update(pick.source for picks in own.picks for pick in picks)
        for node in self._nodes:
            for subarray in passed[node]:
                self._computed[node, subarray] = self._compute(node, subarray)
            if node in whole and _is_plain(node) and self._selections.get(node) in self._computed:
                _replace(node, self._computed[self._selections[node]])

    def _passes(self, node: Node, subarrays: Sequence[Subarray], is_read_whole: bool) -> bool:
        if not subarrays or len(subarrays) > self._tuning.most_pushed_selections or not _is_plain(node):
            return False
        if node in self._selections:
            source, own = self._selections[node]
            is_composable = (
                node in self._terms and not isinstance(node.op, Lookup) and node.is_sparse == source.is_sparse
            )
            composed = [own.then(subarray) for subarray in subarrays]
            is_short = all(len(picks) <= self._tuning.most_pushed_selections for x in composed for picks in x.picks)
            return is_composable and is_short and not is_read_whole and not any(x.lists_cells for x in composed)
        if not _is_open_nest(node) or (is_read_whole and not is_view(node)):
            return False
        for picks, places in subarrays:
            lone = [dim for dim, loop in enumerate(node.nest.result) if loop is None]
            if any(picks[dim] or (places[dim] is not None and places.count(places[dim]) > 1) for dim in lone):
                return False
        reads = [read.subarray for subarray in subarrays for read in self._reads(node, subarray)]
        if any(read.lists_cells and not read.is_lookup for read in reads):
            return False
        share = sum(self._share(node, subarray) for subarray in subarrays)
        return is_view(node) or (share < 1 if node in self._terms else share <= self._tuning.largest_pushed_share)

    def _share(self, node: Node, subarray: Subarray) -> float:
        """Of the array's cost. Each listed cell of a product takes copies of a whole row and column."""
        cells, selected = math.prod(node.shape), math.prod(subarray.shape(node))
        if subarray.lists_cells and selected > self._tuning.most_listed_cells_a_row * max(node.shape):
            selected *= self._terms.get(node, 1)
        return selected / cells if cells else math.inf

    def _reads(self, node: Node, subarray: Subarray) -> Iterator[Read]:
        """What a subarray of the node is computed from. The result's loops that share a place become one."""
        if node in self._selections:
            source, own = self._selections[node]
            yield Read(source, own.then(subarray), tuple(range(len(subarray.shape(node)))))
            return
        nest = node.nest
        picks, renamed = dict(zip(nest.result, subarray.picks)), _renaming(nest, subarray)
        for operand, own in zip(node.operands, nest.subscripts):
            yield _read(operand, [picks.get(x, ()) for x in own], [renamed.get(x, x) for x in own])

    def _compute(self, node: Node, subarray: Subarray) -> Node:
        shape = subarray.shape(node)
        if node in self._selections:
            reads = list(self._reads(node, subarray))
            return _nest_over(node, subarray, [self._access(reads[0])], reads[0].loops, ex.Load(node.dtype, 0), None)
        indexed = with_index_operands(node, node.nest.result)
        nest, renamed = indexed.nest, _renaming(node.nest, subarray)
        result = tuple(renamed[nest.result[subarray.places.index(place)]] for place in range(len(shape)))
        accesses = [self._access(read) for read in self._reads(indexed, subarray)]
        return _nest_over(node, subarray, accesses, result, nest.body, nest.combiner)

    def _access(self, read: Read) -> tuple[Node, Subscripts]:
        """An array and the subscripts that give the subarray."""
        operand, subarray, loops = read
        if (operand, subarray) in self._computed:
            return self._computed[operand, subarray], loops
        if subarray.lists_cells:
            return looked_up(operand, subarray), loops
        for dim in operand.encoding.dim_order if operand.is_sparse else range(operand.ndim):
            for pick in subarray.picks[dim]:
                key = operand, dim, pick
                operand = self._picked.get(key) or self._picked.setdefault(key, picked(*key))
        return operand, tuple(None if place is None else loops[place] for place in subarray.places)


def _renaming(nest: IndexNest, subarray: Subarray) -> dict[int | None, int | None]:
    places = subarray.places
    return {loop: None if x is None else nest.result[places.index(x)] for loop, x in zip(nest.result, places)}


def _read(operand: Node, picks: Sequence[tuple[Pick, ...]], loops: Sequence[int | None]) -> Read:
    kept = tuple(dict.fromkeys(loop for loop in loops if loop is not None))
    is_whole = not any(picks) and len(kept) == len(loops) - loops.count(None)
    # A single cell keeps its dimensions, since a sparse array needs some.
    if is_whole or not kept:
        return Read(operand, Subarray(tuple(picks), tuple(range(len(picks)))), tuple(loops))
    return Read(operand, Subarray(tuple(picks), tuple(None if x is None else kept.index(x) for x in loops)), kept)


def _is_all(subarray: Subarray) -> bool:
    return not any(subarray.picks) and subarray.places == tuple(range(len(subarray.places)))


def _is_plain(node: Node) -> bool:
    """Whether the array's format stores just the entries that it is given, in any shape."""
    encoding = node.kind.encoding
    if encoding is None:
        return True
    is_open = node.fixed is None or not (node.fixed.pos_width or node.fixed.crd_width)
    is_exact = not any(level.type.parameters for level in encoding.levels) and not encoding.is_blocked
    return node.is_sparse and is_open and is_exact and not encoding.levels[-1].type.full and not encoding.is_padded


def _is_open_nest(node: Node) -> bool:
    """Whether the operands alone give the nest's extents, and any part of them can be read."""
    if not isinstance(node.op, IndexNest):
        return False
    has_indices = any(isinstance(leaf, ex.LoopIndex) for leaf in ex.leaves(node.op.body))
    if has_indices and any(array.kind.is_hypersparse for array in (node, *node.operands)):
        return False
    return loops_in(node.op.subscripts) >= node.op.loops and all(x.kind.is_canonical for x in node.operands)


def _nest_over(
    model: Node,
    subarray: Subarray,
    accesses: Sequence[tuple[Node, Subscripts]],
    result: Subscripts,
    body: ex.Expression,
    combiner: Combiner | None,
) -> Node:
    """The nest that computes a subarray of the model, with its loops numbered without gaps."""
    operands, shape, encoding = [node for node, _ in accesses], subarray.shape(model), model.kind.encoding
    numbers: dict[int | None, int] = {x: n for n, x in enumerate(sorted(loops_in(own for _, own in accesses)))}
    subscripts = tuple(tuple(map(numbers.get, own)) for _, own in accesses)
    body = ex.rewrite(body, lambda x: x.replace(loop=numbers[x.loop]) if isinstance(x, ex.LoopIndex) else x)
    if encoding is not None and subarray.places != tuple(range(model.ndim)):
        dims = dict.fromkeys(place for dim in encoding.dim_order if (place := subarray.places[dim]) is not None)
        encoding = alike(encoding, shape, list(dims))
    elif encoding is not None:
        encoding = sized(encoding.with_widths(0, 0), shape, [model.kind])
    nest = IndexNest(subscripts, tuple(map(numbers.get, result)), body, combiner)
    return derived(nest, operands, shape, model.dtype, encoding, model.fill)


def _starts_from_zero(nest: IndexNest) -> bool:
    return nest.combiner is None or is_sum(nest.combiner)


def _replace(node: Node, selected: Node) -> None:
    """Lets a selection, which keeps its format, take its entries from `selected`."""
    if isinstance(node.op, Lookup):
        loops = Loops()
        selected = loops.finish(ex.filled(loops.stored(selected), loops.value(node.operands[1])), format=row_major(1))
        if node.shape != selected.shape:
            selected = derived(Reshape(()), [selected], node.shape, node.dtype, None)
    elif selected.is_sparse != node.is_sparse and (node.is_sparse or not _starts_from_zero(selected.nest)):
        loops = Loops()
        selected = loops.finish(loops.stored(selected), format=row_major(node.ndim))
    node.op, node.operands = selected.op, selected.operands

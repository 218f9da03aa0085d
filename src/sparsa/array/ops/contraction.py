"""Sums of products: a contraction of any operands, over any semiring and under a mask."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from sparsa.array.arguments import optional_format
from sparsa.array.ops.elementwise import in_dtype, is_plain_sparse, pointwise
from sparsa.array.ops.folds import total_dtype
from sparsa.array.semirings import PLUS_TIMES, Semiring, scalar_op
from sparsa.backend.target import host
from sparsa.errors import ArgumentError, ShapeError
from sparsa.formats.encoding import Encoding, row_major
from sparsa.formats.names import resolve_format
from sparsa.graph import expressions as ex
from sparsa.graph.expressions import Expression
from sparsa.graph.kind import checked_dtype
from sparsa.graph.nests import Labels, Loops, accumulator, combiner_of, is_sum
from sparsa.graph.nodes import Node
from sparsa.graph.operations import Combiner
from sparsa.graph.result_format import stores_zeros


class Product(NamedTuple):
    """How a contraction is carried out. With `is_masked`, the last operand is the mask."""

    format: str | None = None
    dtype: np.dtype | None = None
    semiring: Semiring = PLUS_TIMES
    is_masked: bool = False
    complement: bool = False
    traced: tuple[Expression, ...] = ()
    """What the semiring's functions compute now, since they may capture values that change."""
    path: tuple[tuple[int, ...], ...] | None = None


PLAIN = Product()
type Step = Callable[[Sequence[Node], Sequence[Labels], Labels], Node]
"""Contracts some factors to these labels."""


def contract(nodes: Sequence[Node], labels: Sequence[Labels], result: Labels, how: Product) -> Node:
    """One nest over all the operands, which the optimizer may later take apart."""
    nodes, mask = (nodes[:-1], nodes[-1]) if how.is_masked else (nodes, None)
    dtype = how.dtype or checked_dtype(np.result_type(*(node.dtype for node in nodes)))
    format = optional_format(how.format, len(result))
    working = total_dtype(dtype) if _is_total(nodes, labels, result) else accumulator(dtype)
    if how.semiring != PLUS_TIMES:
        return _over_semiring_in_steps(nodes, labels, result, mask, how, format)
    if len(nodes) > 2 and (mask or any(node.fill for node in nodes)):
        nodes, labels = _in_steps(nodes, labels, result, partial(_plain_step, dtype, working), is_plain_sparse)
    loops = Loops()
    guard = None if mask is None else mask_guard(loops, mask, result, how.complement)
    is_summed = any(label not in result for own in labels for label in own)
    body = ex.at(guard, product_of(loops, nodes, labels, dtype, working if is_summed else dtype))
    if format is not None and not format.is_dense and not is_summed and ex.presence(body) is None:
        body = ex.select(body, body)
    node = loops.finish(body, result, format=format)
    node.path = how.path if len(nodes) > 2 and not (mask or any(x.fill for x in nodes)) else None
    return in_dtype(node, dtype)


def _is_total(nodes: Sequence[Node], labels: Sequence[Labels], result: Labels) -> bool:
    """Whether the contraction is a plain sum or has one cell, which must not drift however long it is."""
    extents = extents_of(nodes, labels)
    return len(nodes) == 1 or all(extents.get(label, 1) == 1 for label in result)


def product_of(
    loops: Loops, nodes: Sequence[Node], labels: Sequence[Labels], dtype: np.dtype, working: np.dtype
) -> Expression:
    factors = [loops.nonzero(node, own) for node, own in zip(nodes, labels)]
    typed = [x if x.dtype == working else ex.cast(ex.cast(x, dtype), working) for x in factors]
    return reduce(lambda left, right: ex.apply("multiply", left, right), typed)


def extents_of(nodes: Sequence[Node], labels: Sequence[Labels]) -> dict[Hashable, int]:
    """Each label's size, after broadcasting."""
    extents: dict[Hashable, int] = {}
    for node, own in zip(nodes, labels):
        extents.update((label, size) for label, size in zip(own, node.shape) if extents.get(label, 1) == 1)
    return extents


def _in_steps(
    nodes: Sequence[Node], labels: Sequence[Labels], result: Labels, step: Step, is_sparse: Callable[[Node], bool]
) -> tuple[Sequence[Node], Sequence[Labels]]:
    """The factors of the last step of a product that the optimizer cannot read later, ordered by guessed sizes."""
    from sparsa.graph.optimizer.costs import CostModel
    from sparsa.graph.optimizer.estimates import Statistics, size_of
    from sparsa.graph.optimizer.ordering import Tree, best_order

    tuning, named = host().tuning, extents_of(nodes, labels)
    names = list(named)
    extents, sizes = {number: max(size, 1) for number, size in enumerate(named.values())}, []
    for node, own in zip(nodes, labels):
        guess = Statistics(tuning.leaf_entries * max(node.shape, default=1), ()) if is_sparse(node) else None
        sizes.append(size_of([None if x is None else names.index(x) for x in own], guess, extents))
    model = CostModel(extents, tuning._replace(step_cost=0.0), may_densify=False, has_blas=False)

    def factor(tree: Tree) -> tuple[Node, Labels]:
        if tree.factor is not None:
            return nodes[tree.factor], labels[tree.factor]
        kept = [names[label] for label in sorted(tree.size.labels)]
        operands, own = zip(*map(factor, tree.parts))
        node = step(operands, own, kept)
        return node, kept or [None] * node.ndim

    wanted = frozenset(names.index(label) for label in result if label is not None)
    return tuple(zip(*map(factor, best_order([*map(Tree, sizes, range(len(sizes)))], wanted, model).parts)))  # pyright: ignore


def _plain_step(
    dtype: np.dtype, working: np.dtype, nodes: Sequence[Node], labels: Sequence[Labels], kept: Labels
) -> Node:
    loops = Loops()
    return loops.finish(product_of(loops, nodes, labels, dtype, working), kept)


def mask_guard(loops: Loops, mask: Node, result: Labels, complement: bool) -> Expression:
    if mask.ndim > len(result):
        raise ShapeError(f"the mask has {mask.ndim} dimensions, and the result has {len(result)}")
    labels, true = result[len(result) - mask.ndim :], ex.literal(True, ex.BOOL)
    if is_plain_sparse(mask) and not complement:
        return ex.select(loops.stored(mask, labels), true)
    is_set = ex.cast(loops.value(mask, labels), ex.BOOL)
    return ex.select(ex.apply("invert", is_set) if complement else is_set, true)


def _edges(loops: Loops, node: Node, labels: Labels, ring: Semiring) -> Expression:
    """The stored entries, less the cells that only fill up a block. Those hold the fill value."""
    entry = loops.stored(node, labels)
    has_fillers = node.is_sparse and not node.encoding.is_padded and stores_zeros(node.encoding, node.shape)
    if not has_fillers or (node.fill is None and ring.ignores_zeros):
        return entry
    if node.fill is None:
        return ex.select(entry, entry)
    return ex.select(ex.differs(ex.filled(entry), loops.value(node.fill)), entry)


def _over_semiring_in_steps(
    nodes: Sequence[Node],
    labels: Sequence[Labels],
    result: Labels,
    mask: Node | None,
    how: Product,
    format: Encoding | None,
) -> Node:
    """The contraction over another semiring, in pairs if its laws allow that."""
    direct = _over_semiring(nodes, labels, result, mask, how, format)
    is_small = len(nodes) < 3 or any(0 in node.shape for node in nodes)
    # A sum that wraps around changes its rank among the others.
    may_wrap = direct.dtype.kind in "iu" and direct.dtype.itemsize < 8 and how.semiring.multiply is np.add
    if is_small or may_wrap or not how.semiring.distributes or len({node.dtype for node in nodes}) > 1:
        return direct

    def step(nodes: Sequence[Node], labels: Sequence[Labels], kept: Labels) -> Node:
        # A dense temporary would have an edge where there is no path.
        return _over_semiring(nodes, labels, kept or [None], None, how, resolve_format("csf", len(kept) or 1))

    nodes, labels = _in_steps(nodes, labels, result, step, attrgetter("is_sparse"))
    encoding = direct.kind.encoding or row_major(len(result))
    return replace(_over_semiring(nodes, labels, result, mask, how, format or encoding), fixed=direct.fixed)


def _over_semiring(
    nodes: Sequence[Node],
    labels: Sequence[Labels],
    result: Labels,
    mask: Node | None,
    how: Product,
    format: Encoding | None,
) -> Node:
    """One nest. An absent entry is no edge, whatever its array's fill value."""
    loops = Loops()
    guard = None if mask is None else mask_guard(loops, mask, result, how.complement)
    ring, entries = how.semiring, [_edges(loops, node, own, how.semiring) for node, own in zip(nodes, labels)]
    values = [ex.cast(ex.filled(loops.stored(x, own)), how.dtype or x.dtype) for x, own in zip(nodes, labels)]
    term = reduce(lambda left, right: scalar_op(ring.multiply, left, right), values)
    dtype = scalar_op(ring.add, term, term).dtype
    combiner = combiner_of(ring.add.__name__, dtype) if isinstance(ring.add, np.ufunc) else None
    if combiner is None:
        if ring.zero is None:
            raise ArgumentError("this semiring's add has no known identity; give it as Semiring(add, multiply, zero)")
        combiner = Combiner(scalar_op(ring.add, ex.Load(dtype, 0), ex.Load(dtype, 1)), ex.literal(ring.zero, dtype))
    final = dtype
    if is_sum(combiner) and not ring.zero and _is_total(nodes, labels, result):
        term, dtype = ex.cast(term, dtype), total_dtype(dtype)
        combiner = combiner_of("add", dtype) or combiner
    identity = combiner.identity
    zero = identity if ring.zero is None else ex.literal(ring.zero, dtype)
    term = ex.cast(term, dtype)
    if dtype.kind in "iu" and ring.multiply is np.add and ring.add in (np.minimum, np.maximum):
        # The extreme integer stands for infinity, and must not wrap around.
        for value in values:
            term = ex.where(ex.test("equal", ex.cast(value, dtype), identity), identity, term)
    fill = None if zero == ex.literal(0, dtype) else Loops().finish(zero, ())
    node = loops.finish(ex.at(guard, ex.at(reduce(ex.at, entries), term)), result, combiner, fill, format)
    if node.is_sparse or (zero == identity and (node.nest.combiner or fill is None)):
        return in_dtype(node, final)
    if node.nest.combiner is None:
        return loops.finish(ex.filled(node.nest.body, zero), result, format=format)
    return pointwise(lambda x: ex.where(ex.same(x, identity), zero, x), [node])

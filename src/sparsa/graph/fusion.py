"""Decides which arrays of a graph are never formed.

    T = exp(A);  S = sum(T, j)         =>   S[i] = sum_j exp(A[i,j])
    P = Q @ K;   C = A * tanh(P)       =>   P is computed only where A has entries
    P = Q @ K;   C = A * P             =>   C[i,j] = sum_k A[i,j] * Q[i,k] * K[k,j], if that is exact

A producer stays an array of its own where its reader would compute an element more than once, or
where several nests read it. No rule changes which entries a result stores.
"""

from collections.abc import Sequence

from sparsa.backend.target import host
from sparsa.graph import expressions as ex
from sparsa.graph.expressions import Expression
from sparsa.graph.nests import is_sum, is_view
from sparsa.graph.nodes import Node, Readers, in_order, readers_in
from sparsa.graph.operations import IndexNest, Subscripts, loops_in
from sparsa.graph.result_format import stores_zeros
from sparsa.graph.sampling import read_as_dense, restrict, sample


def formed_whole(roots: Sequence[Node]) -> set[Node]:
    """Fuses the graph, and gives the arrays that are still computed at every entry."""
    sampled = fuse(roots)
    return set(in_order(roots)) - sampled


def fuse(roots: Sequence[Node]) -> set[Node]:
    """Fuses the graph in place. Gives the arrays that are now computed only under a mask."""
    readers, sampled = readers_in(roots), set()
    for node in reversed(readers):
        before = set(node.operands)
        while isinstance(node.op, IndexNest) and readers[node] and _fuse_into(node, readers, sampled):
            after = set(node.operands)
            for operand in after:
                readers[operand].add(node)
            for operand in before - after:
                _forget(operand, node, readers)
            before = after
    return sampled | sample(roots)


def fold_views(roots: Sequence[Node]) -> None:
    """Only lets each nest read in place of a view what that shows."""
    for node in in_order(roots):
        for number in reversed(range(len(node.operands)) if isinstance(node.op, IndexNest) else []):
            operand = node.operands[number]
            if isinstance(operand.op, IndexNest) and is_view(operand) and _is_transparent(operand):
                _inline(node, number)


def _forget(node: Node, reader: Node, readers: Readers) -> None:
    edges = [(node, reader)]
    while edges:
        node, reader = edges.pop()
        readers[node].discard(reader)
        if not readers[node]:
            edges += [(operand, node) for operand in set(node.operands) if node in readers[operand]]


def _fuse_into(consumer: Node, readers: Readers, sampled: set[Node]) -> bool:
    """Applies one rule, if any applies. Elementwise producers go first, as they may bring a mask."""
    producers = [(number, node) for number, node in enumerate(consumer.operands) if isinstance(node.op, IndexNest)]
    for number, producer in sorted(producers, key=lambda pair: pair[1].nest.combiner is not None):
        is_alone = readers[producer] == {consumer} and consumer.operands.count(producer) == 1
        if not _is_transparent(producer) or not (is_alone or is_view(producer)):
            continue
        is_once = loops_in([consumer.nest.subscripts[number]]) == consumer.nest.loops
        if producer.nest.combiner is None:
            if (is_view(producer) or (is_once and not _is_wanted_as_mask(consumer, number))) and _inline(
                consumer, number
            ):
                return True
        elif is_once:
            mask = _mask_for(consumer, number)
            if _distributes(consumer, number, mask) and _inline(consumer, number):
                return True
            if mask is not None and _push_mask(consumer, number, mask):
                readers[consumer.operands[mask]].add(producer)
                sampled.add(producer)
                return True
    return False


def _is_transparent(producer: Node) -> bool:
    """Whether reading the array is the same as evaluating its body."""
    nest = producer.nest
    if not loops_in(nest.subscripts) >= nest.loops or not all(x.kind.is_canonical for x in producer.operands):
        return False
    if producer.fixed is not None and producer.is_sparse:
        return False
    return not producer.is_sparse or is_view(producer) or not stores_zeros(producer.encoding, producer.shape)


def _is_wanted_as_mask(consumer: Node, number: int) -> bool:
    """Whether this operand could mask a computed one, and its body has no operand that could take its place."""
    producer = consumer.operands[number]
    if any(producer.operands[other].is_sparse for other in ex.required(producer.nest.body)):
        return False
    computed = [
        other
        for other, x in enumerate(consumer.operands)
        if isinstance(x.op, IndexNest) and (x.op.combiner is not None or not x.is_sparse) and x.ndim > 1
    ]
    return any(_mask_for(consumer, other) == number for other in computed)


def _mask_for(consumer: Node, number: int) -> int | None:
    """A sparse operand without which the consumer has no use for an element of this one."""
    nest = consumer.nest
    wanted = nest.subscripts[number]
    for other in sorted(ex.required(nest.body) - {number}):
        own = nest.subscripts[other]
        is_alike = None not in own and len(set(own)) == len(own) == len(wanted) and set(own) == set(wanted)
        if is_alike and consumer.operands[other].is_sparse:
            return other
    return None


def _distributes(consumer: Node, number: int, mask: int | None) -> bool:
    """Whether the consumer's body can move inside the sum that makes this operand, and should."""
    producer, nest = consumer.operands[number], consumer.nest
    if not is_sum(producer.nest.combiner) or any(0 in operand.shape for operand in producer.operands):
        return False
    if nest.combiner is None:
        # A dense product has an entry under every entry of the mask, even where it has no term.
        keeps_pattern = producer.is_sparse or not any(operand.is_sparse for operand in producer.operands)
        is_wanted = mask is not None and keeps_pattern
    else:
        is_wanted = is_sum(nest.combiner) and (mask is not None or len(consumer.operands) == 1)
    return is_wanted and _is_factor(nest.body, ex.Load(producer.dtype, number))


def _is_factor(body: Expression, factor: Expression) -> bool:
    """Whether the body is the factor, widened or times exact weights."""
    match body:
        case ex.Cast(operand=inner) if body.dtype.kind == inner.dtype.kind == "f":
            return body.dtype > inner.dtype and _is_factor(inner, factor)
        case ex.Ufunc(name="multiply", arguments=(left, right)):
            return any(_is_factor(x, factor) and _is_exact_weight(y, factor) for x, y in ((left, right), (right, left)))
    return body == factor


def _is_exact_weight(weight: Expression, factor: Expression) -> bool:
    """Whether each term may be multiplied in place of their sum. Floats could overflow there, or meet as inf - inf."""
    is_exact = weight.dtype.kind in "biu" or (isinstance(weight, ex.Cast) and weight.operand.dtype == ex.BOOL)
    return is_exact and factor not in ex.leaves(weight) and len(ex.leaves(weight)) <= 2


def _inline(consumer: Node, number: int) -> bool:
    """Puts the body of this operand in place of its load, unless the nest would grow too large or lose a loop."""
    producer = consumer.operands[number]
    outer, inner = consumer.nest, producer.nest
    renamed = {loop: own for loop, own in zip(inner.result, outer.subscripts[number]) if loop is not None}
    for loop in sorted(inner.loops - set(renamed)):
        renamed[loop] = 1 + max([-1, *outer.loops, *(x for x in renamed.values() if x is not None)])
    given = [tuple(None if loop is None else renamed[loop] for loop in own) for own in inner.subscripts]
    accesses: dict[tuple[Node, Subscripts], int] = {}

    def read(node: Node, subscripts: Subscripts) -> Expression:
        return ex.Load(node.dtype, accesses.setdefault((node, subscripts), len(accesses)))

    def inner_leaf(leaf: Expression) -> Expression:
        match leaf:
            case ex.LoopIndex(dtype, loop):
                own = renamed[loop]
                return ex.zero(dtype) if own is None else ex.LoopIndex(dtype, own)
            case ex.Load(operand=operand):
                return read(producer.operands[operand], given[operand])
        return leaf

    def outer_leaf(leaf: Expression) -> Expression:
        if not isinstance(leaf, ex.Load):
            return leaf
        return body if leaf.operand == number else read(consumer.operands[leaf.operand], outer.subscripts[leaf.operand])

    # Operands that a body ignores still give extents.
    for other, access in enumerate(zip(consumer.operands, outer.subscripts)):
        for node, subscripts in zip(producer.operands, given) if other == number else [access]:
            read(node, subscripts)
    body = ex.rewrite(inner.body, inner_leaf)
    has_gaps = any(node.is_sparse for node in producer.operands) or _selects(inner.body)
    if not producer.is_sparse and inner.combiner is None and has_gaps:
        body = ex.filled(body)
    fused = ex.rewrite(outer.body, outer_leaf)
    subscripts = tuple(own for _, own in accesses)
    tuning, sparse = host().tuning, sum(node.is_sparse for node, _ in accesses)
    is_large = len(ex.leaves(fused)) > tuning.most_fused_leaves or sparse > tuning.most_fused_sparse_operands
    if is_large or not loops_in(subscripts) >= loops_in(outer.subscripts):
        return False
    combiner = outer.combiner or inner.combiner
    if inner.combiner is not None and outer.combiner is None and fused.dtype != producer.dtype:
        return False
    consumer.operands = tuple(node for node, _ in accesses)
    consumer.op = IndexNest(subscripts, outer.result, fused, combiner)
    return True


def _selects(body: Expression) -> bool:
    return isinstance(body, ex.Select) or any(map(_selects, body.children))


def _push_mask(consumer: Node, number: int, mask: int) -> bool:
    """Makes this operand a sparse array that is computed only where the operand `mask` has entries."""
    producer, pattern, outer = consumer.operands[number], consumer.operands[mask], consumer.nest
    inner = producer.nest
    axes = [outer.subscripts[mask].index(loop) for loop in outer.subscripts[number]]
    subscripts = tuple(inner.result[axes.index(dim)] for dim in range(pattern.ndim))
    if None in inner.result or (pattern, subscripts) in zip(producer.operands, inner.subscripts):
        return False
    if not producer.is_sparse:
        read_as_dense(consumer, producer)
    restrict(producer, (pattern, tuple(map(axes.index, range(pattern.ndim)))))
    return True

"""Runs a chain of nests a block of rows at a time, so that its temporaries stay small.

C = U @ U.T;  R = prune(C * (C > t));  s = sum(C, i)     =>    R, s = by_rows(U, U, t)
S = A * (Q @ K.T);  Y = softmax(S, j) @ V                =>    Y = by_rows(A, Q, K, V)
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sparsa.formats.encoding import plain
from sparsa.formats.levels.compressed import Compressed
from sparsa.formats.levels.dense import Dense
from sparsa.formats.selectors import BlockRole
from sparsa.graph import expressions as ex
from sparsa.graph.nests import Loops, converted, expands, permuted, with_index_operands
from sparsa.graph.nodes import Node, constant, readers_in
from sparsa.graph.operations import Empty, IndexNest, Input
from sparsa.graph.program import ByRows, NthResult, program_of
from sparsa.graph.row_chains import (
    Chain,
    Link,
    can_be_stacked,
    has_rows,
    product_chains,
    results_of,
    row_dim,
    sparse_chains,
)


def tile(roots: Sequence[Node]) -> None:
    """Replaces each chain that hides a large or sparse temporary by one step, in place."""
    for find in (product_chains, sparse_chains):
        readers = readers_in(roots)
        for chain in find(readers):
            _outline(chain, results_of(chain, readers))


def _with_rows(node: Node, dim: int) -> Node:
    """A sparse array in a format that `has_rows` along this dimension."""
    if has_rows(node) and row_dim(node) == dim:
        return node
    dims = [dim, *(other for other in node.encoding.dim_order if other != dim)]
    levels = plain([Dense(), *[Compressed()] * (node.ndim - 1)], dims)
    loops = Loops()
    return replace(loops.finish(loops.stored(node), format=levels), fixed=None)


def _prepared(link: Link, chain: Chain) -> Link:
    """The same work on operands that can be cut as they are, with the number of the row as one of them."""
    node, cuts = replace(link.node), list(link.cuts)
    if not isinstance(node.op, IndexNest):
        source, *rest = node.operands
        node.operands = (
            source if source in chain or not source.is_sparse else _with_rows(source, row_dim(node)),
            *rest,
        )
        return replace(link, node=node)
    loop = next(own[dim] for own, dim in zip(node.nest.subscripts, cuts) if dim is not None)
    node = with_index_operands(node, {loop})
    cuts += [0] * (len(node.operands) - len(cuts))
    operands, subscripts, nest = list(node.operands), list(node.nest.subscripts), node.nest
    for number, (operand, own, dim) in enumerate(zip(node.operands, nest.subscripts, cuts)):
        if operand in chain:
            continue
        if operand.is_sparse:
            operands[number] = operand if dim is None else _with_rows(operand, dim)
        elif operand.kind.encoding is None and expands(node):
            # An operand that is read whole suits vectors along the result, so that no block has to transpose it.
            across = None if node.is_sparse or dim is not None else nest.result[-1]
            axes = sorted(range(operand.ndim), key=lambda axis: (axis != dim, own[axis] == across is not None))
            operands[number], subscripts[number] = permuted(operand, axes), tuple(own[axis] for axis in axes)
            cuts[number] = dim and 0
    node.operands, node.op = tuple(operands), nest.replace(subscripts=tuple(subscripts))
    return Link(node, tuple(cuts), link.is_reduced)


class BlockBody(NamedTuple):
    """What a chain computes for one block, as a graph of its own. Its shapes are still those of all the rows."""

    arguments: dict[tuple[Node, BlockRole], Node]
    """Its input for each array that it takes."""
    parts: list[Node]
    """What it gives for each result."""
    with_rows: set[Node]
    """The arrays of which it has one block."""


def body_of(chain: Chain, results: Sequence[Node]) -> BlockBody:
    arguments: dict[tuple[Node, BlockRole], Node] = {}
    inner: dict[Node, Node] = {}

    def argument(node: Node, role: BlockRole) -> Node:
        return arguments.setdefault((node, role), Node(Input(), (), node.shape, node.kind))

    for node, original in chain.items():
        link = _prepared(original, chain)
        roles = [BlockRole.WHOLE if dim is None else BlockRole.CUT for dim in link.cuts]
        operands = [inner.get(x) or argument(x, role) for x, role in zip(link.node.operands, roles)]
        inner[node] = replace(link.node, operands=tuple(operands), fill=None)
    parts = []
    for node in results:
        if chain[node].is_reduced:
            parts.append(_combined(inner[node], argument(_identity_of(node), BlockRole.REDUCED)))
        else:
            parts.append(inner[node] if can_be_stacked(node) else _with_rows(inner[node], row_dim(node)))
            argument(Node(Empty(), (), node.shape, parts[-1].kind, fixed=parts[-1].fixed), BlockRole.STACKED)
    with_rows = {x for (_, role), x in arguments.items() if role == BlockRole.CUT}
    with_rows.update(x for node, x in (*inner.items(), *zip(results, parts)) if not chain[node].is_reduced)
    return BlockBody(arguments, parts, with_rows)


def widest_row(chain: Chain) -> int:
    """The most cells in a row of an array that `expands`, or else 0."""
    widths = [math.prod(node.shape) // max(node.shape[row_dim(node)], 1) for node in chain if expands(node)]
    return min(max(widths, default=0), 1 << 62)


def _outline(chain: Chain, results: Sequence[Node]) -> None:
    (arguments, parts, _), widest = body_of(chain, results), constant(widest_row(chain), ex.INT64)
    arguments[widest, BlockRole.WIDEST_ROW] = replace(widest, op=Input())
    program, _ = program_of(list(arguments.values()), parts)
    op = ByRows(program, tuple(role for _, role in arguments))
    blocks = Node(op, tuple(node for node, _ in arguments), (), parts[0].kind)
    for number, (node, part) in enumerate(zip(results, parts)):
        result = Node(NthResult(number), (blocks,), node.shape, part.kind, fixed=part.fixed)
        if not can_be_stacked(node):
            result = converted(result, node.encoding)
        node.op, node.operands = result.op, result.operands


def _identity_of(reduction: Node) -> Node:
    combiner, dims = reduction.nest.combiner, range(reduction.ndim)
    assert combiner is not None
    return Loops().finish(combiner.identity, dims, extents=dict(zip(dims, reduction.shape)))


def _combined(part: Node, earlier: Node) -> Node:
    """The reduction of one block's rows, joined to that of the blocks before it."""
    combiner, dims = part.nest.combiner, tuple(range(part.ndim))
    assert combiner is not None
    return replace(part, op=IndexNest((dims, dims), dims, combiner.body, None), operands=(earlier, part))

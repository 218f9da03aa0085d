"""Runs a chain of nests a block of rows at a time, so that its temporaries stay small.

    C = U @ U.T;  R = prune(C * (C > t));  s = sum(C, i)     =>    R, s = by_rows(U, U, t)
    S = A * (Q @ K.T);  Y = softmax(S, j) @ V                =>    Y = by_rows(A, Q, K, V)

An array's rows lie along its first level. A nest joins the chain if it needs one row at a time of what the chain
has made, either for the same row of its result or for a reduction over the rows.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sparsa.backend.target import host
from sparsa.formats.encoding import plain
from sparsa.formats.layout import layout_of
from sparsa.formats.levels.compressed import Compressed
from sparsa.formats.levels.dense import Dense
from sparsa.formats.selectors import BlockRole
from sparsa.graph import expressions as ex
from sparsa.graph.nests import Loops, converted, expands, permuted, with_index_operands
from sparsa.graph.nodes import Node, Readers, constant, readers_in
from sparsa.graph.operations import Empty, IndexNest, Input, Scan, TopK, loops_in
from sparsa.graph.program import ByRows, NthResult, program_of


@dataclass(frozen=True)
class Link:
    """How a node runs on a block of rows."""

    node: Node
    cuts: tuple[int | None, ...]
    """For each operand, the dimension along which it is cut, or None if it is read whole."""
    is_reduced: bool = False
    """The node reduces over the rows, so each block gives a partial result."""


Chain = dict[Node, Link]
"""In the order in which the nodes run."""


def tile(roots: Sequence[Node]) -> None:
    """Replaces each chain that hides a large or sparse temporary by one step, in place."""
    for find in (product_chains, _sparse_chains):
        readers = readers_in(roots)
        for chain in find(readers):
            _outline(chain, results_of(chain, readers))


def results_of(chain: Chain, readers: Readers) -> list[Node]:
    return [node for node in chain if not readers[node] <= chain.keys()]


def product_chains(readers: Readers, starts: Callable[[Node], bool] = expands) -> Iterator[Chain]:
    """Those from a product, or another nest with many more cells than its operands, which is then never formed."""
    fewest = host().tuning.fewest_cells_by_rows
    for chain in _chains(readers, lambda node: starts(node) and math.prod(node.shape) >= fewest, _link):
        temporaries = chain.keys() - results_of(chain, readers)
        # A ranking takes each row from its source's kernel as it is.
        if any(expands(x) and not all(y and isinstance(y.op, TopK) for y in readers[x]) for x in temporaries):
            yield chain


def _sparse_chains(readers: Readers) -> Iterator[Chain]:
    """Those whose sparse arrays all end in dense ones. They save little memory, so must cost no conversion."""

    def link(node: Node, made: Chain) -> Link | None:
        found = _link(node, made)
        if found is None or found.is_reduced or not isinstance(node.op, IndexNest) or not _has_rows(node):
            return None
        pairs = zip(node.operands, found.cuts)
        is_direct = all(not x.is_sparse if dim is None else dim == 0 and _has_rows(x) for x, dim in pairs)
        return found if is_direct and row_dim(node) == 0 else None

    for chain in _chains(readers, lambda node: node.is_sparse, link):
        if not any(node.is_sparse for node in results_of(chain, readers)):
            yield chain


def _chains(
    readers: Readers, starts: Callable[[Node], bool], link_of: Callable[[Node, Chain], Link | None]
) -> list[Chain]:
    """A node's stage counts the finished arrays that it waits for. A chain lies in one stage, so has no cycle."""
    links: Chain = {}
    stages: dict[Node, int] = {}
    leaders: dict[Node, Node] = {}

    def leader(node: Node) -> Node:
        while leaders[node] is not node:
            leaders[node] = leaders[leaders[node]]
            node = leaders[node]
        return node

    for node in readers:
        earlier = [x for x in node.operands if x in stages]
        if not earlier and not starts(node):
            continue
        link = link_of(node, links)
        reads = list(zip(node.operands, link.cuts)) if link else []
        by_rows = {x for x, _ in reads if x in links and not links[x].is_reduced}
        by_rows -= {x for x, dim in reads if x in by_rows and dim != row_dim(x)}
        stages[node] = max((stages[x] + (x not in by_rows) for x in earlier), default=0)
        joined = [x for x in by_rows if stages[x] == stages[node]]
        if link is not None and (joined or (starts(node) and not link.is_reduced)):
            links[node], leaders[node] = link, node
            for operand in joined:
                leaders[leader(operand)] = leader(node)
    chains: dict[Node, Chain] = {}
    for node, link in links.items():
        chains.setdefault(leader(node), {})[node] = link
    return sorted(chains.values(), key=lambda chain: stages[next(iter(chain))])


def row_dim(node: Node) -> int:
    return 0 if node.kind.encoding is None else node.encoding.dim_order[0]


def _can_be_cut(node: Node) -> bool:
    """Whether any range of rows is an array of the same format, at a cost that follows its entries."""
    kind = node.kind
    if kind.encoding is None:
        return True
    is_plain = not kind.encoding.is_blocked and not any(level.type.parameters for level in kind.encoding.levels)
    return is_plain and kind.is_sparse and kind.is_canonical and not kind.is_hypersparse


def _has_rows(node: Node) -> bool:
    """Whether a range of rows is a range of each buffer."""
    encoding = node.kind.encoding
    return encoding is None or (encoding.is_contiguous and not encoding.is_padded and encoding.levels[0].type.full)


def _can_be_stacked(node: Node) -> bool:
    """Whether blocks of rows can be put together by appending each buffer."""
    encoding = node.kind.encoding
    if encoding is None:
        return True
    is_interleaved = any(field.stride > 1 for field in layout_of(encoding).fields)
    return encoding.is_contiguous and not encoding.is_padded and not is_interleaved


def _link(node: Node, made: Chain) -> Link | None:
    if not _can_be_cut(node) or (node.ndim == 1 and not _can_be_stacked(node)):
        return None
    match node.op:
        case TopK():
            return Link(node, (row_dim(node), None)) if node.ndim > 1 and _can_be_cut(node.operands[0]) else None
        case Scan(axis=axis) if axis:
            return Link(node, (0,))
        case IndexNest() as nest if loops_in(nest.subscripts) >= nest.loops:
            own = nest.result[row_dim(node)] if node.ndim else None
            given = [
                loops[row_dim(x)]
                for x, loops in zip(node.operands, nest.subscripts)
                if x in made and not made[x].is_reduced and x.ndim > 1
            ]
            may_reduce = not node.is_sparse and nest.combiner and not nest.combiner.is_ordered and not expands(node)
            is_reduced = bool(may_reduce and given and own not in given and given[0] not in nest.result)
            return _along(node, given[0] if is_reduced else own, is_reduced)
    return None


def _along(node: Node, loop: int | None, is_reduced: bool) -> Link | None:
    """The nest on a range of this loop."""
    subscripts = node.nest.subscripts
    if loop is None or any(own.count(loop) > 1 for own in subscripts):
        return None
    cuts = tuple(own.index(loop) if loop in own else None for own in subscripts)
    for operand, dim in zip(node.operands, cuts):
        # A sparse vector has no format with rows. A transposed copy of a dense operand is small only beside a product.
        if dim is not None and not (operand.ndim > 1 if operand.is_sparse else dim == 0 or expands(node)):
            return None
        if dim is not None and not _can_be_cut(operand):
            return None
    return Link(node, cuts, is_reduced)


def _with_rows(node: Node, dim: int) -> Node:
    """A sparse array in a format that `_has_rows` along this dimension."""
    if _has_rows(node) and row_dim(node) == dim:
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
            parts.append(inner[node] if _can_be_stacked(node) else _with_rows(inner[node], row_dim(node)))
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
        if not _can_be_stacked(node):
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

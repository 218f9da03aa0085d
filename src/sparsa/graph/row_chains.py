"""Finds the chains of nests that can run a block of rows at a time, and are better for it.

An array's rows lie along its first level. A nest joins a chain if it needs one row at a time of what the chain
has made, either for the same row of its result or for a reduction over the rows.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sparsa.backend.target import host
from sparsa.formats.layout import layout_of
from sparsa.graph.nests import expands
from sparsa.graph.nodes import Node, Readers
from sparsa.graph.operations import IndexNest, Scan, TopK, loops_in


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


def sparse_chains(readers: Readers) -> Iterator[Chain]:
    """Those whose sparse arrays all end in dense ones. They save little memory, so must cost no conversion."""

    def link(node: Node, made: Chain) -> Link | None:
        found = _link(node, made)
        if found is None or found.is_reduced or not isinstance(node.op, IndexNest) or not has_rows(node):
            return None
        pairs = zip(node.operands, found.cuts)
        is_direct = all(not x.is_sparse if dim is None else dim == 0 and has_rows(x) for x, dim in pairs)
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


def has_rows(node: Node) -> bool:
    """Whether a range of rows is a range of each buffer."""
    encoding = node.kind.encoding
    return encoding is None or (encoding.is_contiguous and not encoding.is_padded and encoding.levels[0].type.full)


def can_be_stacked(node: Node) -> bool:
    """Whether blocks of rows can be put together by appending each buffer."""
    encoding = node.kind.encoding
    if encoding is None:
        return True
    is_interleaved = any(field.stride > 1 for field in layout_of(encoding).fields)
    return encoding.is_contiguous and not encoding.is_padded and not is_interleaved


def _link(node: Node, made: Chain) -> Link | None:
    if not _can_be_cut(node) or (node.ndim == 1 and not can_be_stacked(node)):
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

"""What operations describe: a graph of arrays whose shapes are known and whose entries are not."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike

from sparsa.formats.encoding import Encoding
from sparsa.graph.kind import Kind, kind_of
from sparsa.graph.operations import ArrayOp, Constant, IndexNest, Input


@dataclass(eq=False, slots=True)
class Node:
    """An array, and how it is computed. Nodes compare by identity."""

    op: ArrayOp
    operands: tuple[Node, ...]
    shape: tuple[int, ...]
    kind: Kind
    fill: Node | None = None
    """Of rank 0: the value of absent entries, unless that is known to be zero."""
    fixed: Encoding | None = None
    """The format as the caller gave it; its widths, if it has any, may not grow."""
    sign: int | None = None
    """Of a scalar input, if it is an ordinary real number."""
    path: tuple[tuple[int, ...], ...] | None = None
    """Of a product, the order of contractions that the caller gave, as in `numpy.einsum_path`."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype:
        return self.kind.dtype

    @property
    def is_sparse(self) -> bool:
        return self.kind.is_sparse

    @property
    def encoding(self) -> Encoding:
        assert self.kind.encoding is not None
        return self.kind.encoding

    @property
    def is_input(self) -> bool:
        return isinstance(self.op, Input)

    @property
    def nest(self) -> IndexNest:
        assert isinstance(self.op, IndexNest)
        return self.op


def constant(value: ArrayLike, dtype: np.dtype | None = None) -> Node:
    array = np.asarray(value, dtype)
    return Node(Constant(array), (), array.shape, kind_of(None, array.dtype, array.ndim))


def derived(
    op: ArrayOp,
    operands: Sequence[Node],
    shape: Sequence[int],
    dtype: np.dtype,
    encoding: Encoding | None,
    fill: Node | None = None,
    fixed: Encoding | None = None,
) -> Node:
    """The node of an operation, whose kind follows from those of its operands."""
    entries = max(map(_least_entries, operands), default=0)
    kind = kind_of(encoding, dtype, shape, entries)
    return Node(op, tuple(operands), tuple(shape), kind, None if encoding is None else fill, fixed)


def _least_entries(node: Node) -> int:
    """An array that is not hypersparse may cost as much as its extents."""
    if not node.is_sparse:
        return math.prod(node.shape)
    return 0 if node.kind.is_hypersparse else max(node.shape)


def in_order(roots: Iterable[Node], sources: Callable[[Node], Sequence[Node]] = attrgetter("operands")) -> list[Node]:
    """All that the roots are computed from, each after its sources."""
    done: dict[Node, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            done[node] = None
        elif node not in done:
            stack += [(node, True), *((operand, False) for operand in reversed(sources(node)))]
    return list(done)


Readers = dict[Node, set[Node | None]]
"""For each node, those that read it. None stands for the caller."""


def readers_in(roots: Sequence[Node]) -> Readers:
    """The readers of each node that the roots need, in the order of `in_order`."""
    readers: Readers = {node: set() for node in in_order(roots)}
    for root in roots:
        readers[root].add(None)
    for node in readers:
        for operand in node.operands:
            readers[operand].add(node)
    return readers


def copied(roots: Sequence[Node], replaced: Mapping[Node, Node] = MappingProxyType({})) -> dict[Node, Node]:
    """Each node's counterpart in a graph that can be changed in place. Inputs stay the same objects."""
    copies: dict[Node, Node] = {}
    for node in in_order(roots, lambda x: () if x in replaced else (*x.operands, *filter(None, [x.fill]))):
        if node in replaced or not node.operands:
            copies[node] = replaced.get(node, node)
        else:
            operands = tuple(copies[operand] for operand in node.operands)
            copies[node] = replace(node, operands=operands, fill=node.fill and copies[node.fill])
    return copies

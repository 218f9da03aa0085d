"""Describes a loop nest in index notation: checks its shapes, broadcasts, and picks the result's format."""

import math
from collections.abc import Container, Hashable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from sparsa.backend.target import host
from sparsa.errors import ShapeError
from sparsa.formats.encoding import Encoding, row_major
from sparsa.graph import expressions as ex
from sparsa.graph.expressions import Expression
from sparsa.graph.nodes import Node, derived
from sparsa.graph.operations import Combiner, IndexNest, Subscripts, loops_in
from sparsa.graph.result_format import natural_encoding, sized, stores_zeros, unblocked
from sparsa.ir.scalar_table import ufunc_identity

Labels = Sequence[Hashable]
"""One label a dimension. None is a dimension of size 1."""


def accumulator(dtype: np.dtype) -> np.dtype:
    """The dtype to compute in: float32 for half precision, as in NumPy."""
    return np.dtype(np.float32) if dtype.itemsize == 2 and dtype.kind not in "iu" else dtype


@cache
def combiner_of(name: str, dtype: np.dtype) -> Combiner | None:
    """The reduction by this ufunc, if it has an identity."""
    if (identity := ufunc_identity(name, dtype)) is None:
        return None
    return Combiner(ex.apply(name, ex.Load(dtype, 0), ex.Load(dtype, 1)), ex.literal(identity, dtype))


def is_sum(combiner: Combiner | None) -> bool:
    return combiner is not None and combiner == combiner_of("add", combiner.body.dtype)


def is_view(node: Node) -> bool:
    """Whether the nest only reads one operand in another order."""
    nest = node.nest
    is_copy = isinstance(nest.body, ex.Load) and nest.combiner is None and node.fixed is None
    return is_copy and len(node.operands) == 1 and node.is_sparse == node.operands[0].is_sparse


def expands(node: Node) -> bool:
    """Whether the array may be far larger than all that it is computed from, as a matrix or outer product may."""
    if not isinstance(node.op, IndexNest):
        return False
    kept, cells = loops_in([node.op.result]), math.prod(node.shape)
    if len(kept) < 2 or any(kept <= set(own) for own in node.op.subscripts):
        return False
    dense = [math.prod(operand.shape) for operand in node.operands if not operand.is_sparse]
    return node.is_sparse or cells > host().tuning.least_expansion * max(dense, default=0)


class Loops:
    """Collects the operands of one nest while its body is written."""

    def __init__(self) -> None:
        self._accesses: list[tuple[Node, tuple[Hashable, ...]]] = []
        self._drivers: dict[int, None] = {}
        self._labels: dict[Hashable, int] = {}

    def _operand(self, node: Node, labels: Labels | None) -> ex.Load:
        access = (node, tuple(range(-node.ndim, 0) if labels is None else labels))
        if access not in self._accesses:
            self._accesses.append(access)
            for label in access[1]:
                if label is not None:
                    self._loop(label)
        return ex.Load(node.dtype, self._accesses.index(access))

    def stored(self, node: Node, labels: Labels | None = None) -> Expression:
        """The stored entries, which the loops follow. Labels count back from -1 unless given, as in broadcasting."""
        expression = self._operand(node, labels)
        if node.is_sparse:
            self._drivers[expression.operand] = None
        return expression

    def value(self, node: Node, labels: Labels | None = None) -> Expression:
        """The value at any place, stored or not."""
        expression = self._operand(node, labels)
        return ex.filled(expression, node.fill and self._operand(node.fill, ())) if node.is_sparse else expression

    def nonzero(self, node: Node, labels: Labels | None = None) -> Expression:
        """The value wherever it may not be zero: at the stored entries, or everywhere under a fill."""
        return self.stored(node, labels) if node.fill is None else self.value(node, labels)

    def lookup(self, node: Node, labels: Labels | None = None) -> Expression:
        """The stored entries, without a say in the result's format."""
        return self._operand(node, labels)

    def _loop(self, label: Hashable) -> int:
        return self._labels.setdefault(label, len(self._labels))

    def index(self, label: Hashable) -> Expression:
        return ex.LoopIndex(ex.INT64, self._loop(label))

    def finish(
        self,
        body: Expression,
        result: Labels | None = None,
        combiner: Combiner | None = None,
        fill: Node | None = None,
        format: Encoding | None = None,
        extents: dict[Hashable, int] | None = None,
    ) -> Node:
        """The node of the nest, whose result has the labels `result`, or by default all.

        A dense result holds zero, or the combiner's identity, where the body is absent.
        `format` overrides the natural one. `extents` are those that no operand gives, or that it broadcasts to.
        """
        nodes = [node for node, _ in self._accesses]
        sizes = self._extents(extents or {})
        if result is None:
            result = range(-max((node.ndim for node in nodes), default=0), 0)
        subscripts = tuple(
            tuple(self._labels[x] if x is not None and size == sizes[x] else None for x, size in zip(own, node.shape))
            for node, own in self._accesses
        )
        kept = tuple(None if label is None else self._loop(label) for label in result)
        shape = tuple(1 if label is None else sizes[label] for label in result)
        is_reduced = any(loop not in kept for loop in self._labels.values())
        nest = IndexNest(subscripts, kept, body, (combiner or combiner_of("add", body.dtype)) if is_reduced else None)
        if format is None:
            encoding = self._natural(nest, shape)
        else:
            encoding = None if format.is_dense else sized(format, shape, [node.kind for node in nodes])
        if fill is None or encoding is None or not stores_zeros(encoding, shape) or self._keeps_blocks(nest, encoding):
            return derived(nest, nodes, shape, body.dtype, encoding, fill, format)
        exact = derived(nest, nodes, shape, body.dtype, unblocked(encoding, shape), fill)
        return exact if format is None else _with_blocks(exact, format)

    def _natural(self, nest: IndexNest, shape: Sequence[int]) -> Encoding | None:
        drivers = [(self._accesses[number][0].kind, nest.subscripts[number]) for number in self._drivers]
        has_dense = any(node.ndim and not node.is_sparse for node, _ in self._accesses)
        may_grow = not ex.required(nest.body).issuperset(self._drivers)
        return natural_encoding(drivers, nest.result, shape, has_dense, may_grow)

    def _keeps_blocks(self, nest: IndexNest, encoding: Encoding) -> bool:
        """Whether the body has a value for every cell of every block of the result."""
        guard = ex.presence(nest.body)
        if not isinstance(guard, ex.Load):
            return False
        subscripts: Subscripts = nest.subscripts[guard.operand]
        source = self._accesses[guard.operand][0].kind.encoding
        if source is None or subscripts == nest.result:
            return source == encoding
        is_transposed = None not in subscripts and sorted(subscripts, key=str) == sorted(nest.result, key=str)
        return is_transposed and source.transposed([subscripts.index(loop) for loop in nest.result]) == encoding

    def _extents(self, given: dict[Hashable, int]) -> dict[Hashable, int]:
        extents, sources = dict(given), {}
        for node, own in self._accesses:
            for dim, (label, size) in enumerate(zip(own, node.shape)):
                known = extents.get(label, size)
                if size != known and (1 not in (size, known) or label in own[:dim]):
                    other, other_dim = sources[label]
                    index = f" for the index {label!r}" if isinstance(label, str) else ""
                    raise ShapeError(
                        f"shapes do not match{index}: dimension {dim} of {node.shape} has size {size}, "
                        f"and dimension {other_dim} of {other.shape} has size {known}"
                    )
                if label not in extents or known == 1:
                    extents[label], sources[label] = size, (node, dim)
        return extents


def _with_blocks(node: Node, format: Encoding) -> Node:
    """The array in a format that stores cells beside the entries. Those must hold the fill value, not zero."""
    pattern = converted(replace(node, fill=None), format)
    loops = Loops()
    return loops.finish(ex.at(loops.stored(pattern), loops.value(node)), fill=node.fill, format=format)


def converted(node: Node, format: Encoding, fill: Node | None = None) -> Node:
    """The array in a format. A sparse source keeps its stored zeros, and a dense one drops `fill`, or zero."""
    loops = Loops()
    if format.is_dense:
        return loops.finish(loops.nonzero(node), format=format)
    if node.is_sparse:
        return loops.finish(loops.stored(node), fill=node.fill, format=format)
    value = loops.value(node)
    is_kept = value if fill is None else ex.differs(value, loops.value(fill))
    return loops.finish(ex.select(is_kept, value), fill=fill, format=format)


def as_ndarray(node: Node) -> Node:
    """The array without an encoding, which even one with all levels dense has."""
    return node if node.kind.encoding is None else converted(node, row_major(node.ndim))


def rearranged(node: Node, dims: Sequence[int] | None = None) -> Node:
    """The array without blocks or padding, and with its levels in the order `dims` if that is given."""
    encoding = node.kind.encoding
    if encoding is None:
        return node
    wanted = unblocked(encoding, node.shape, dims, keeps_dense=True)
    return node if wanted == encoding else converted(node, wanted.with_widths(0, 0))


def walkable(node: Node) -> Node:
    """The array with any levels within blocks last, as the moves need them."""
    return rearranged(node) if any(level.modulus for level in node.encoding.levels[: node.ndim]) else node


def permuted(node: Node, axes: Sequence[int]) -> Node:
    """The array with its axes in this order. Fusion folds that into the subscripts of whatever reads it."""
    if tuple(axes) == tuple(range(node.ndim)):
        return node
    loops = Loops()
    return loops.finish(loops.stored(node, range(node.ndim)), axes, fill=node.fill)


def with_index_operands(node: Node, loops: Container[int | None]) -> Node:
    """The nest, reading the coordinates of these loops from vectors. Those can be cut as its other operands are."""
    nest, operands = node.nest, list(node.operands)
    subscripts, loads = list(nest.subscripts), {}
    for leaf in dict.fromkeys(ex.leaves(nest.body)):
        if isinstance(leaf, ex.LoopIndex) and leaf.loop in loops:
            loads[leaf], counter = ex.filled(ex.Load(leaf.dtype, len(operands))), Loops()
            operands.append(counter.finish(counter.index(0), [0], extents={0: extents_of(node)[leaf.loop]}))
            subscripts.append((leaf.loop,))
    body = ex.rewrite(nest.body, lambda leaf: loads.get(leaf, leaf)) if loads else nest.body
    return replace(node, op=nest.replace(subscripts=tuple(subscripts), body=body), operands=tuple(operands))


def extents_of(node: Node) -> dict[int | None, int]:
    """Those of a nest's loops."""
    accesses = [*zip(node.operands, node.nest.subscripts), (node, node.nest.result)]
    return {loop: size for array, own in accesses for loop, size in zip(own, array.shape)}

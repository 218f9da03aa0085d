"""Schedules one step of a contraction: as a loop nest, or as a product of matrices."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial, reduce
from operator import itemgetter, methodcaller
from typing import NamedTuple

import numpy as np

from sparsa.array.optimizer.schedule import Schedule, Slot
from sparsa.array.sparse_array import SparseArray
from sparsa.array.unoptimized import run
from sparsa.formats.encoding import Encoding, plain, row_major
from sparsa.formats.levels.compressed import Compressed
from sparsa.formats.levels.dense import Dense
from sparsa.graph import expressions as ex
from sparsa.graph.nests import Loops, permuted, rearranged
from sparsa.graph.nodes import Node, derived
from sparsa.graph.operations import Reshape, Subscripts
from sparsa.graph.optimizer import double_double
from sparsa.graph.optimizer.costs import Strategy
from sparsa.graph.optimizer.estimates import Extents, Label
from sparsa.graph.optimizer.ordering import Tree
from sparsa.graph.result_format import sized

type Groups = tuple[tuple[Label, ...], ...]
"""The labels that make up each dimension of a matricized array."""
type Reads = tuple[tuple[int, Subscripts], ...]
"""The number of each factor's array, and its labels."""


class Labelled(NamedTuple):
    """An array of a schedule. It is an ndarray if it has no encoding."""

    slot: Slot
    labels: Subscripts
    encoding: Encoding | None = None

    @property
    def is_dense(self) -> bool:
        return self.encoding is None

    @property
    def stored_order(self) -> list[Label]:
        dims = range(len(self.labels)) if self.encoding is None else self.encoding.dim_order
        return [label for dim in dims if (label := self.labels[dim]) is not None]


class Arithmetic(NamedTuple):
    """What the steps compute in."""

    dtype: np.dtype
    is_double_double: bool = False


class Steps:
    """Adds the calls that carry out steps to a schedule."""

    def __init__(self, schedule: Schedule, extents: Extents, arithmetic: Arithmetic) -> None:
        self._add, self._extents, self._arithmetic = schedule.add, extents, arithmetic

    def contracted(self, step: Tree, parts: Sequence[Labelled]) -> Labelled:
        """The step's result, with its labels in whichever order is the quickest to write."""
        kept, is_dense = step.size.labels, not step.size.sparse
        ordered = sorted(parts, key=lambda part: part.is_dense)
        labels = tuple({label: None for part in ordered for label in part.stored_order if label in kept})
        if step.strategy is Strategy.BLAS:
            left, right = (x if x.is_dense else self.multiplied([x], tuple(x.stored_order)) for x in parts)
            return self._by_blas(left, right, kept)
        if step.strategy is Strategy.MATRICIZED and not _have_matching_blocks(*parts):
            return self._by_matricizing(step, parts[0], parts[1])
        if len(parts) == 2 and not ordered[0].is_dense and ordered[1].is_dense and is_dense:
            return self._with_one_vector_loop(ordered[0], ordered[1], labels)
        labels = tuple(sorted(labels, key=lambda label: label not in step.size.sparse))
        format = None if is_dense else _format(self._sizes(labels), len(step.size.sparse), step.size.entries)
        return self.multiplied(parts, labels, format)

    def multiplied(self, factors: Sequence[Labelled], labels: Subscripts, format: Encoding | None = None) -> Labelled:
        """One loop nest, which sums over the labels that the result lacks. It is dense without a format."""
        # An array that comes twice is read once.
        slots = list(dict.fromkeys(factor.slot for factor in factors))
        reads = tuple((slots.index(factor.slot), factor.labels) for factor in factors)
        product = self._add(partial(run, _describe_nest, (reads, labels, format, self._arithmetic)), *slots)
        return Labelled(product if labels or format else self._add(np.asarray, product), labels, format)

    def at(self, pattern: Labelled, values: Labelled, labels: Subscripts, format: Encoding) -> Slot:
        """The values where the pattern has entries."""
        parameters = pattern.labels, values.labels, labels, format, self._arithmetic.dtype
        return self._add(partial(run, _describe_at, parameters), pattern.slot, values.slot)

    def conjugated(self, slot: Slot) -> Slot:
        return self._add(partial(run, _describe_conjugate, None), slot)

    def arranged(self, dense: Labelled, labels: Subscripts) -> Slot:
        """A view with these labels. It has size 1 along those that the array lacks."""
        axes, slot = [dense.labels.index(label) for label in labels if label in dense.labels], dense.slot
        if axes != sorted(axes):
            slot = self._add(methodcaller("transpose", axes), slot)
        if len(axes) < len(labels):
            slot = self._add(itemgetter(tuple(slice(None) if x in dense.labels else None for x in labels)), slot)
        return slot

    def _sizes(self, labels: Sequence[Label]) -> tuple[int, ...]:
        return tuple(self._extents[label] for label in labels)

    def _shape(self, groups: Groups) -> tuple[int, ...]:
        return tuple(math.prod(self._sizes(group)) for group in groups)

    def _merged(self, dense: Labelled, groups: Groups) -> Slot:
        return self._add(methodcaller("reshape", self._shape(groups)), self.arranged(dense, sum(groups, ())))

    def _split(self, slot: Slot, labels: tuple[Label, ...]) -> Labelled:
        return Labelled(self._add(methodcaller("reshape", self._sizes(labels)), slot), labels)

    def _by_blas(self, left: Labelled, right: Labelled, kept: frozenset[Label]) -> Labelled:
        batches, rows, inner, columns = _roles(left, right, kept)
        matrices = self._merged(left, (batches, rows, inner)), self._merged(right, (batches, inner, columns))
        cast = methodcaller("astype", self._arithmetic.dtype, copy=False)
        product = self._add(lambda left, right: np.matmul(cast(left), cast(right)), *matrices)
        return self._split(product, (*batches, *rows, *columns))

    def _with_one_vector_loop(self, sparse: Labelled, dense: Labelled, labels: tuple[Label, ...]) -> Labelled:
        """The labels that only the dense operand has become its last dimension, which each entry meets in vectors."""
        shared = [label for label in sparse.stored_order if label in dense.labels]
        own = tuple(label for label in dense.stored_order if label not in shared)
        if not own:
            return self.multiplied([sparse, dense], labels)
        merged = Labelled(self._merged(dense, (*zip(shared), own)), (*shared, -1))
        kept = [label for label in labels if label not in own]
        return self._split(self.multiplied([sparse, merged], (*kept, -1)).slot, (*kept, *own))

    def _by_matricizing(self, step: Tree, left: Labelled, right: Labelled) -> Labelled:
        """Merges the labels of each role into one dimension, so that a row of the right operand is found at once."""
        batches, rows, inner, columns = _roles(left, right, step.size.labels)
        # The formats go by the entries of each call, as an estimate may be far off.
        entries = self._add(_rough_entries, left.slot, right.slot)
        merged: dict[tuple[Slot, Groups], Slot] = {}
        matrices, subscripts = [], []
        for part, roles in ((left, (batches, rows, inner)), (right, (batches, inner, columns))):
            groups = tuple(filter(None, roles))
            if not batches and list(sum(reversed(groups), ())) == part.stored_order:
                # A matrix is quicker to transpose than a tensor.
                groups = groups[::-1]
            dims = tuple(tuple(map(part.labels.index, group)) for group in groups)
            if (part.slot, dims) not in merged:
                merged[part.slot, dims] = self._add(partial(_matricized, dims, self._shape(groups)), entries, part.slot)
            matrices.append(list(merged).index((part.slot, dims)))
            subscripts.append(tuple(group[0] for group in groups))
        groups = tuple(filter(None, (batches, rows, columns)))
        shape, labels, arithmetic = self._shape(groups), sum(groups, ()), self._arithmetic
        reads, result = tuple(zip(matrices, subscripts)), tuple(group[0] for group in groups)

        def multiply(entries: int, *matrices: SparseArray) -> np.ndarray | SparseArray:
            format = _format(shape, len(shape), entries) if step.size.sparse else None
            return run(_describe_nest, (reads, result, format, arithmetic), *matrices)

        product, sizes = self._add(multiply, entries, *merged.values()), self._sizes(labels)
        if not step.size.sparse:
            return self._split(self._add(np.asarray, product), labels)
        if len(sizes) > len(shape):
            product = self._add(partial(_unmatricized, groups, sizes), entries, product)
        return Labelled(product, labels, _csf(sizes, 0))


def _describe_nest(parameters: tuple[Reads, Subscripts, Encoding | None, Arithmetic], *nodes: Node) -> Node:
    (reads, result, format, arithmetic), loops = parameters, Loops()
    entries = [ex.cast(loops.stored(nodes[number], labels), arithmetic.dtype) for number, labels in reads]
    if arithmetic.is_double_double:
        product = ex.at(reduce(ex.at, entries), reduce(double_double.product, map(ex.filled, entries)))
        return loops.finish(product, result, double_double.addition(), format=format or row_major(len(result)))
    product = reduce(lambda left, right: ex.apply("multiply", left, right), entries)
    return loops.finish(product, result, format=format or row_major(len(result)))


def _describe_at(
    parameters: tuple[Subscripts, Subscripts, Subscripts, Encoding, np.dtype], pattern: Node, values: Node
) -> Node:
    (outer, own, result, format, dtype), loops = parameters, Loops()
    body = ex.at(loops.stored(pattern, outer), ex.cast(loops.stored(values, own), dtype))
    return loops.finish(body, result, format=format)


def _describe_conjugate(_: None, node: Node) -> Node:
    loops = Loops()
    entry = loops.stored(node)
    return loops.finish(ex.at(entry, ex.apply("conjugate", ex.filled(entry))), format=node.kind.encoding)


def _have_matching_blocks(left: Labelled, right: Labelled) -> bool:
    """One nest multiplies such operands block by block, and matricizing would cut the blocks apart."""
    first, second = (
        {part.labels[x.dim]: x.modulus for x in part.encoding.levels if x.modulus and x.type.full}
        if part.encoding
        else {}
        for part in (left, right)
    )
    shared = [label for label in left.labels if label in right.labels]
    return all(first.get(x) == second.get(x) for x in shared) and any(x in first for x in shared)


def _roles(left: Labelled, right: Labelled, kept: frozenset[Label]) -> Groups:
    """The labels of a matrix product's batches, rows, sum and columns."""
    shared = [label for label in left.stored_order if label in right.labels]
    rows, columns = ([x for x in part.stored_order if x not in shared] for part in (left, right))
    return tuple(x for x in shared if x in kept), tuple(rows), tuple(x for x in shared if x not in kept), tuple(columns)


def _rough_entries(*arrays: SparseArray) -> int:
    """Their sum, rounded down to a power of two so that formats are found in the cache."""
    return 1 << sum([len(array._fields[-1]) for array in arrays]).bit_length() >> 1


@lru_cache
def _format(shape: tuple[int, ...], sparse: int, entries: float) -> Encoding:
    """Dense levels as far as they cost less than the entries, compressed ones down to level `sparse`, then dense."""
    is_dense = [n >= sparse or (n < sparse - 1 and math.prod(shape[: n + 1]) <= 4 * entries) for n in range(len(shape))]
    return plain([Dense() if flag else Compressed() for flag in is_dense], range(len(shape)))


@lru_cache
def _csf(shape: tuple[int, ...], entries: float) -> Encoding:
    first = Dense() if shape[0] <= 4 * entries else Compressed()
    return plain([first, *[Compressed()] * (len(shape) - 1)], range(len(shape)))


def _matricized(groups: Groups, shape: tuple[int, ...], entries: int, tensor: SparseArray) -> SparseArray:
    return run(_describe_merging, (groups, shape, _format(shape, len(shape), entries)), tensor)


def _unmatricized(groups: Groups, shape: tuple[int, ...], entries: int, matrix: SparseArray) -> SparseArray:
    return run(_describe_splitting, (groups, shape, _csf(shape, entries)), matrix)


def _describe_merging(parameters: tuple[Groups, tuple[int, ...], Encoding], node: Node) -> Node:
    groups, shape, format = parameters
    source = rearranged(permuted(node, sum(groups, ())), range(node.ndim))
    counts = tuple(count for group in groups for count in (len(group), 1))
    return derived(Reshape(counts), [source], shape, node.dtype, sized(format, shape, [source.kind]))


def _describe_splitting(parameters: tuple[Groups, tuple[int, ...], Encoding], node: Node) -> Node:
    groups, shape, format = parameters
    counts = tuple(count for group in groups for count in (1, len(group)))
    return derived(Reshape(counts), [node], shape, node.dtype, sized(format, shape, [node.kind]))

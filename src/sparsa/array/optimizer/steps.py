"""Carries out one step of a contraction: as a loop nest, or as a product of matrices."""

import math
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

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

Groups = tuple[tuple[Label, ...], ...]
"""The labels that make up each dimension of a matricized array."""


class Labelled(NamedTuple):
    array: Any
    labels: Subscripts

    @property
    def is_dense(self) -> bool:
        return isinstance(self.array, np.ndarray)

    @property
    def stored_order(self) -> list[Label]:
        dims = range(len(self.labels)) if self.is_dense else self.array._kind.encoding.dim_order
        return [label for dim in dims if (label := self.labels[dim]) is not None]

    def arranged(self, labels: Sequence[Label | None]) -> np.ndarray:
        """A view of an ndarray with these labels. It has size 1 along those that it lacks."""
        view = self.array.transpose([self.labels.index(label) for label in labels if label in self.labels])
        return view[(*(slice(None) if label in self.labels else None for label in labels), ...)]


class Arithmetic(NamedTuple):
    """What the steps compute in."""

    dtype: np.dtype
    is_double_double: bool = False


def multiplied(
    factors: Sequence[Labelled], labels: Subscripts, format: Encoding | None, arithmetic: Arithmetic
) -> Labelled:
    """One loop nest, which sums over the labels that the result lacks. It is dense without a format."""
    # An array that comes twice is read once.
    arrays = {id(factor.array): factor.array for factor in factors}
    reads = tuple([(list(arrays).index(id(factor.array)), factor.labels) for factor in factors])
    result = run(_describe_nest, (reads, labels, format, arithmetic), *arrays.values())
    return Labelled(np.asarray(result) if format is None else result, labels)


def _describe_nest(
    parameters: tuple[Sequence[tuple[int, Subscripts]], Subscripts, Encoding | None, Arithmetic], *nodes: Node
) -> Node:
    (reads, result, format, arithmetic), loops = parameters, Loops()
    entries = [ex.cast(loops.stored(nodes[number], labels), arithmetic.dtype) for number, labels in reads]
    if arithmetic.is_double_double:
        product = ex.at(reduce(ex.at, entries), reduce(double_double.product, map(ex.filled, entries)))
        return loops.finish(product, result, double_double.addition(), format=format or row_major(len(result)))
    product = reduce(lambda left, right: ex.apply("multiply", left, right), entries)
    return loops.finish(product, result, format=format or row_major(len(result)))


def contracted(step: Tree, parts: Sequence[Labelled], extents: Extents, arithmetic: Arithmetic) -> Labelled:
    """The step's result, with its labels in whichever order is the quickest to write."""
    kept, is_dense = step.size.labels, not step.size.sparse
    ordered = sorted(parts, key=lambda part: part.is_dense)
    labels = tuple({label: None for part in ordered for label in part.stored_order if label in kept})
    if step.strategy is Strategy.BLAS:
        left, right = (x if x.is_dense else multiplied([x], tuple(x.stored_order), None, arithmetic) for x in parts)
        return _by_blas(left, right, kept, extents, arithmetic)
    if step.strategy is Strategy.MATRICIZED and not _have_matching_blocks(*parts):
        return _by_matricizing(step, parts[0], parts[1], extents, arithmetic)
    if len(parts) == 2 and not ordered[0].is_dense and ordered[1].is_dense and is_dense:
        return _with_one_vector_loop(ordered[0], ordered[1], labels, extents, arithmetic)
    labels = tuple(sorted(labels, key=lambda label: label not in step.size.sparse))
    sizes = [extents[label] for label in labels]
    format = None if is_dense else _format(sizes, len(step.size.sparse), step.size.entries)
    return multiplied(parts, labels, format, arithmetic)


def _have_matching_blocks(left: Labelled, right: Labelled) -> bool:
    """One nest multiplies such operands block by block, and matricizing would cut the blocks apart."""
    first, second = (
        {part.labels[x.dim]: x.modulus for x in part.array._kind.encoding.levels if x.modulus and x.type.full}
        for part in (left, right)
    )
    shared = [label for label in left.labels if label in right.labels]
    return all(first.get(x) == second.get(x) for x in shared) and any(x in first for x in shared)


def _format(shape: Sequence[int], sparse: int, entries: float) -> Encoding:
    """Dense levels as far as they cost less than the entries, compressed ones down to level `sparse`, then dense."""
    is_dense = [n >= sparse or (n < sparse - 1 and math.prod(shape[: n + 1]) <= 4 * entries) for n in range(len(shape))]
    return plain([Dense() if flag else Compressed() for flag in is_dense], range(len(shape)))


def _roles(left: Labelled, right: Labelled, kept: frozenset[Label]) -> Groups:
    """The labels of a matrix product's batches, rows, sum and columns."""
    shared = [label for label in left.stored_order if label in right.labels]
    rows, columns = ([x for x in part.stored_order if x not in shared] for part in (left, right))
    return tuple(x for x in shared if x in kept), tuple(rows), tuple(x for x in shared if x not in kept), tuple(columns)


def _shape(groups: Groups, extents: Extents) -> tuple[int, ...]:
    return tuple(math.prod(extents[label] for label in group) for group in groups)


def _by_blas(
    left: Labelled, right: Labelled, kept: frozenset[Label], extents: Extents, arithmetic: Arithmetic
) -> Labelled:
    batches, rows, inner, columns = _roles(left, right, kept)
    matrices = [
        part.arranged(sum(groups, ())).astype(arithmetic.dtype, copy=False).reshape(_shape(groups, extents))
        for part, groups in ((left, (batches, rows, inner)), (right, (batches, inner, columns)))
    ]
    labels = (*batches, *rows, *columns)
    return Labelled(np.matmul(*matrices).reshape([extents[label] for label in labels]), labels)


def _with_one_vector_loop(
    sparse: Labelled, dense: Labelled, labels: Subscripts, extents: Extents, arithmetic: Arithmetic
) -> Labelled:
    """The labels that only the dense operand has become its last dimension, which each entry meets in vectors."""
    shared = [label for label in sparse.stored_order if label in dense.labels]
    own = [label for label in dense.stored_order if label not in shared]
    if not own:
        return multiplied([sparse, dense], labels, None, arithmetic)
    merged = dense.arranged([*shared, *own]).reshape([*(extents[label] for label in shared), -1])
    kept = [label for label in labels if label not in own]
    product = multiplied([sparse, Labelled(merged, (*shared, -1))], (*kept, -1), None, arithmetic).array
    return Labelled(product.reshape([*product.shape[:-1], *(extents[label] for label in own)]), (*kept, *own))


def _by_matricizing(step: Tree, left: Labelled, right: Labelled, extents: Extents, arithmetic: Arithmetic) -> Labelled:
    """Merges the labels of each role into one dimension, so that a row of the right operand is found in one step."""
    batches, rows, inner, columns = _roles(left, right, step.size.labels)
    entries = sum(len(part.array._fields[-1]) for part in (left, right))
    matrices = []
    merged: dict[Hashable, Any] = {}
    for part, roles in ((left, (batches, rows, inner)), (right, (batches, inner, columns))):
        groups = tuple(filter(None, roles))
        if not batches and list(sum(reversed(groups), ())) == part.stored_order:
            # A matrix is quicker to transpose than a tensor.
            groups = groups[::-1]
        shape, dims = _shape(groups, extents), tuple(tuple(map(part.labels.index, group)) for group in groups)
        if (key := (id(part.array), dims)) not in merged:
            merged[key] = run(_describe_merging, (dims, shape, _format(shape, len(shape), entries)), part.array)
        matrices.append(Labelled(merged[key], tuple(group[0] for group in groups)))
    groups = tuple(filter(None, (batches, rows, columns)))
    shape, labels = _shape(groups, extents), sum(groups, ())
    format = _format(shape, len(shape), entries) if step.size.sparse else None
    product = multiplied(matrices, tuple(group[0] for group in groups), format, arithmetic).array
    sizes = tuple(extents[label] for label in labels)
    if format is None:
        return Labelled(product.reshape(sizes), labels)
    if len(sizes) > len(shape):
        parameters = groups, sizes, _csf(sizes, entries)
        product = run(_describe_splitting, parameters, product)
    return Labelled(product, labels)


def _csf(shape: Sequence[int], entries: float) -> Encoding:
    first = Dense() if shape[0] <= 4 * entries else Compressed()
    return plain([first, *[Compressed()] * (len(shape) - 1)], range(len(shape)))


def _describe_merging(parameters: tuple[Groups, tuple[int, ...], Encoding], node: Node) -> Node:
    groups, shape, format = parameters
    source = rearranged(permuted(node, sum(groups, ())), range(node.ndim))
    counts = tuple(count for group in groups for count in (len(group), 1))
    return derived(Reshape(counts), [source], shape, node.dtype, sized(format, shape, [source.kind]))


def _describe_splitting(parameters: tuple[Groups, tuple[int, ...], Encoding], node: Node) -> Node:
    groups, shape, format = parameters
    counts = tuple(count for group in groups for count in (1, len(group)))
    return derived(Reshape(counts), [node], shape, node.dtype, sized(format, shape, [node.kind]))

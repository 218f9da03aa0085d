"""Carries out one step of a contraction: as a loop nest, or as a product of matrices."""

import math
from collections.abc import Sequence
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
from sparsa.graph.operations import Reshape
from sparsa.graph.optimizer.costs import Strategy
from sparsa.graph.optimizer.estimates import Extents, Label
from sparsa.graph.optimizer.ordering import Tree
from sparsa.graph.optimizer.polynomials import Labels
from sparsa.graph.result_format import sized

Groups = tuple[tuple[Label, ...], ...]
"""The labels that make up each dimension of a matricized array."""


class Labelled(NamedTuple):
    array: Any
    labels: Labels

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


def multiplied(factors: Sequence[Labelled], labels: Labels, format: Encoding | None, dtype: np.dtype) -> Labelled:
    """One loop nest, which sums over the labels that the result lacks. It is dense without a format."""
    parameters = tuple(factor.labels for factor in factors), labels, format, dtype
    result = run(_describe_nest, parameters, *(factor.array for factor in factors))
    return Labelled(np.asarray(result) if format is None else result, labels)


def _describe_nest(parameters: tuple[Sequence[Labels], Labels, Encoding | None, np.dtype], *nodes: Node) -> Node:
    (labels, result, format, dtype), loops = parameters, Loops()
    values = [ex.cast(loops.stored(node, own), dtype) for node, own in zip(nodes, labels)]
    product = reduce(lambda left, right: ex.apply("multiply", left, right), values)
    return loops.finish(product, result, format=format or row_major(len(result)))


def contracted(step: Tree, parts: Sequence[Labelled], extents: Extents, dtype: np.dtype) -> Labelled:
    """The step's result, with its labels in whichever order is the quickest to write."""
    kept, is_dense = step.size.labels, not step.size.sparse
    ordered = sorted(parts, key=lambda part: part.is_dense)
    labels = tuple({label: None for part in ordered for label in part.stored_order if label in kept})
    if step.strategy is Strategy.BLAS:
        left, right = (x if x.is_dense else multiplied([x], tuple(x.stored_order), None, dtype) for x in parts)
        return _by_blas(left, right, kept, extents, dtype)
    if step.strategy is Strategy.MATRICIZED:
        return _by_matricizing(step, parts[0], parts[1], extents, dtype)
    if len(parts) == 2 and not ordered[0].is_dense and ordered[1].is_dense and is_dense:
        return _with_one_vector_loop(ordered[0], ordered[1], labels, extents, dtype)
    labels = tuple(sorted(labels, key=lambda label: label not in step.size.sparse))
    sizes = [extents[label] for label in labels]
    format = None if is_dense else _format(sizes, len(step.size.sparse), step.size.entries)
    return multiplied(parts, labels, format, dtype)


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


def _by_blas(left: Labelled, right: Labelled, kept: frozenset[Label], extents: Extents, dtype: np.dtype) -> Labelled:
    batches, rows, inner, columns = _roles(left, right, kept)
    matrices = [
        part.arranged(sum(groups, ())).astype(dtype, copy=False).reshape(_shape(groups, extents))
        for part, groups in ((left, (batches, rows, inner)), (right, (batches, inner, columns)))
    ]
    labels = (*batches, *rows, *columns)
    return Labelled(np.matmul(*matrices).reshape([extents[label] for label in labels]), labels)


def _with_one_vector_loop(
    sparse: Labelled, dense: Labelled, labels: Labels, extents: Extents, dtype: np.dtype
) -> Labelled:
    """The labels that only the dense operand has become its last dimension, which each entry meets in vectors."""
    shared = [label for label in sparse.stored_order if label in dense.labels]
    own = [label for label in dense.stored_order if label not in shared]
    if not own:
        return multiplied([sparse, dense], labels, None, dtype)
    merged = dense.arranged([*shared, *own]).reshape([*(extents[label] for label in shared), -1])
    kept = [label for label in labels if label not in own]
    product = multiplied([sparse, Labelled(merged, (*shared, -1))], (*kept, -1), None, dtype).array
    return Labelled(product.reshape([*product.shape[:-1], *(extents[label] for label in own)]), (*kept, *own))


def _by_matricizing(step: Tree, left: Labelled, right: Labelled, extents: Extents, dtype: np.dtype) -> Labelled:
    """Merges the labels of each role into one dimension, so that a row of the right operand is found in one step."""
    batches, rows, inner, columns = _roles(left, right, step.size.labels)
    entries = sum(len(part.array._fields[-1]) for part in (left, right))
    matrices = []
    for part, roles in ((left, (batches, rows, inner)), (right, (batches, inner, columns))):
        groups = tuple(filter(None, roles))
        shape = _shape(groups, extents)
        parameters = part.labels, groups, shape, _format(shape, len(shape), entries)
        matrices.append(Labelled(run(_describe_merging, parameters, part.array), tuple(x[0] for x in groups)))
    groups = tuple(filter(None, (batches, rows, columns)))
    shape, labels = _shape(groups, extents), sum(groups, ())
    format = _format(shape, len(shape), entries) if step.size.sparse else None
    product = multiplied(matrices, tuple(group[0] for group in groups), format, dtype).array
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


def _describe_merging(parameters: tuple[Labels, Groups, tuple[int, ...], Encoding], node: Node) -> Node:
    labels, groups, shape, format = parameters
    source = rearranged(permuted(node, [labels.index(label) for label in sum(groups, ())]), range(node.ndim))
    counts = tuple(count for group in groups for count in (len(group), 1))
    return derived(Reshape(counts), [source], shape, node.dtype, sized(format, shape, [source.kind]))


def _describe_splitting(parameters: tuple[Groups, tuple[int, ...], Encoding], node: Node) -> Node:
    groups, shape, format = parameters
    counts = tuple(count for group in groups for count in (1, len(group)))
    return derived(Reshape(counts), [node], shape, node.dtype, sized(format, shape, [node.kind]))

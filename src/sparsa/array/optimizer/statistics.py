"""Measures what the optimizer needs to know of a sparse array."""

import math
from typing import Any
from weakref import ref

import numpy as np

from sparsa.array.sparse_array import SparseArray, make_array
from sparsa.array.unoptimized import run
from sparsa.formats.encoding import row_major
from sparsa.formats.names import resolve_format
from sparsa.graph import expressions as ex
from sparsa.graph.kind import Kind
from sparsa.graph.nests import Loops
from sparsa.graph.nodes import Node
from sparsa.graph.optimizer.estimates import Statistics

_skews: dict[tuple[int, Kind], tuple[ref[np.ndarray], tuple[float, ...]]] = {}
"""By the identity of an array's values, for as long as those live. Its structure never changes."""


def statistics_of(kind: Kind, fields: tuple[Any, ...], with_skew: bool) -> Statistics:
    """The number of entries is free. The skew takes a pass for each dimension, once."""
    values = fields[-1]
    entries = 0.75 * 2.0 ** len(values).bit_length()
    if not with_skew:
        return Statistics(entries, (0.0,) * kind.ndim)
    key = id(values), kind
    if key not in _skews:
        array = make_array(kind, fields)
        _skews[key] = ref(values, lambda _: _skews.pop(key, None)), tuple(_skew(array, x) for x in range(kind.ndim))
    return Statistics(entries, _skews[key][1])


def _skew(array: SparseArray, dim: int) -> float:
    """To the nearest power of four."""
    entries, extent = len(array._fields[-1]), array.shape[dim]
    counts = run(_describe_counts, (dim, extent <= 8 * entries), array)
    counts = counts if isinstance(counts, np.ndarray) else counts._fields[-1]
    total = float(counts.sum())
    pairs = float(np.square(counts, dtype=float).sum()) - total
    skew = pairs * extent / max(total, 1.0) ** 2 - 1
    return 4.0 ** round(math.log(skew, 4)) if skew > 0.5 else 0.0


def _describe_counts(parameters: tuple[int, bool], node: Node) -> Node:
    (dim, is_dense), loops = parameters, Loops()
    one = ex.at(loops.stored(node, range(node.ndim)), ex.literal(1, ex.INT64))
    return loops.finish(one, [dim], format=row_major(1) if is_dense else resolve_format("csf", 1))

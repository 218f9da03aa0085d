"""Estimates how many entries a product has, as a database estimates the size of a join."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

Label = int
Extents = Mapping[Label, int]


class Statistics(NamedTuple):
    """What the optimizer knows of a sparse array, rounded to classes so that similar arrays share a plan."""

    entries: float
    skews: tuple[float, ...]
    """For each dimension, by how much two entries share a coordinate more often than by chance: 0 is no more."""


class Size(NamedTuple):
    """The estimated entries of an array, or the points of a loop nest."""

    labels: frozenset[Label]
    entries: float
    sparse: frozenset[Label]
    """The labels along which it may lack entries."""
    skews: Mapping[Label, float]


def cells(labels: Iterable[Label], extents: Extents) -> float:
    """At least 1, and small enough that a product or quotient of two such numbers is finite."""
    return min(math.prod([float(extents[label] or 1) for label in labels]), 1e150)


def dense_size(labels: frozenset[Label], extents: Extents) -> Size:
    return Size(labels, cells(labels, extents), frozenset(), {})


def size_of(labels: Sequence[Label | None], statistics: Statistics | None, extents: Extents) -> Size:
    """An array read under these labels. It is dense without statistics, and a label that repeats reads a diagonal."""
    own = frozenset(label for label in labels if label is not None)
    if statistics is None:
        return dense_size(own, extents)
    skews = {label: skew for label, skew in zip(labels, statistics.skews) if label is not None}
    return Size(own, min(statistics.entries, cells(own, extents)), own, skews)


def joined(left: Size, right: Size, extents: Extents) -> Size:
    """The points at which both have an entry. Their hubs are taken to coincide, which is the worst case."""
    shared, skews = left.labels & right.labels, {**left.skews, **right.skews}
    points = left.entries * right.entries / cells(shared, extents)
    for label in shared & left.sparse & right.sparse:
        first, second = left.skews.get(label, 0.0), right.skews.get(label, 0.0)
        points *= 1 + math.sqrt(first * second)
        skews[label] = first + second
    if left.sparse and right.sparse:
        points = min(points, left.entries * cells(right.labels - shared, extents))
        points = min(points, right.entries * cells(left.labels - shared, extents))
    return Size(left.labels | right.labels, points, left.sparse | right.sparse, skews)


def summed(points: Size, kept: frozenset[Label], extents: Extents) -> Size:
    """What is left of the points once all but the labels `kept` are summed over."""
    if kept == points.labels:
        return points
    sparse = points.sparse & kept
    room, fibers = cells(sparse, extents), points.entries / cells(points.labels - points.sparse, extents)
    share = -math.expm1(-fibers / room) or 1 / room
    skews = {label: min(skew, 1 / share - 1) for label, skew in points.skews.items() if label in sparse}
    return Size(kept, share * cells(kept, extents), sparse, skews)

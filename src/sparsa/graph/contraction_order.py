"""Chooses which operands of a long product to contract first.

One nest over all operands forms no temporary and lets a sparse operand skip the work of all others,
so a pair is split off only where that saves much of the estimated work.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from sparsa.backend.target import host


class Factor(NamedTuple):
    labels: tuple[Hashable, ...]
    density: float


def next_pair(
    factors: Sequence[Factor], result: Sequence[Hashable], extents: Mapping[Hashable, int]
) -> tuple[int, int, Factor] | None:
    """Two factors and their product, or None if one nest should take all that are left."""

    def points(some: Sequence[Factor]) -> float:
        labels = dict.fromkeys(label for factor in some for label in factor.labels)
        return math.prod([*(factor.density for factor in some), *(float(extents[label]) for label in labels)])

    def split(pair: tuple[int, ...]) -> tuple[float, int, int, Factor]:
        chosen = [factors[number] for number in pair]
        rest = [factor for number, factor in enumerate(factors) if number not in pair]
        needed = {*result, *(label for factor in rest for label in factor.labels)}
        labels = tuple(dict.fromkeys(label for factor in chosen for label in factor.labels if label in needed))
        cells = max(points([Factor(labels, 1.0)]), 1.0)
        product = Factor(labels, min(1.0, points(chosen) / cells))
        cost = points(chosen) + host().tuning.temporary_cost * points([product]) + points([product, *rest])
        return cost, pair[0], pair[1], product

    if len(factors) < 3:
        return None
    tuning, options = host().tuning, map(split, itertools.combinations(range(len(factors)), 2))
    cost, first, second, product = min(options, key=lambda option: option[0])
    is_worthwhile = cost * tuning.least_contraction_gain < points(factors)
    return (first, second, product) if is_worthwhile or len(factors) > tuning.most_contracted_operands else None

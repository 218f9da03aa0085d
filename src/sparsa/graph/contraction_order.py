"""Chooses which operands of a long product to contract first.

One nest over all operands forms no temporary and lets a sparse operand skip the work of all others,
so a pair is split off only where that saves much of the estimated work.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

LEAST_GAIN = 2.0
TEMPORARY_COST = 4.0
"""Steps for each entry of a temporary."""
GUESSED_FIBER_ENTRIES = 16
MOST_OPERANDS_IN_ONE_NEST = 6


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

    def split(pair: tuple[int, int]) -> tuple[float, int, int, Factor]:
        chosen = [factors[number] for number in pair]
        rest = [factor for number, factor in enumerate(factors) if number not in pair]
        needed = {*result, *(label for factor in rest for label in factor.labels)}
        labels = tuple(dict.fromkeys(label for factor in chosen for label in factor.labels if label in needed))
        cells = max(points([Factor(labels, 1.0)]), 1.0)
        product = Factor(labels, min(1.0, points(chosen) / cells))
        return points(chosen) + TEMPORARY_COST * points([product]) + points([product, *rest]), *pair, product

    if len(factors) < 3:
        return None
    cost, *best = min(map(split, itertools.combinations(range(len(factors)), 2)), key=lambda option: option[0])
    is_worthwhile = cost * LEAST_GAIN < points(factors) or len(factors) > MOST_OPERANDS_IN_ONE_NEST
    return tuple(best) if is_worthwhile else None  # pyright: ignore[reportReturnType]

"""Chooses the layout of a matrix that multiplies a vector fastest, from a sample of its rows.

Imports no xDSL, since it runs whenever `sparsa.optimize` does.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from sparsa.formats.encoding import Encoding, plain
from sparsa.formats.levels.dense import Dense
from sparsa.formats.levels.sliced import Columns, Diagonals, Ell, Sliced

LANES = 8
FEWEST_ENTRIES = 40_000
"""Below this, a product takes little longer than the call, and inspecting would cost many of them."""
SAMPLED_ENTRIES = 1024
FEWEST_SLICES_SAMPLED = 4
MOST_GROWTH = 2.0

# Rough cycles, measured with float64 on AVX2.
ENTRY_COST = 1.4
ROW_COST = 6.0
MISPREDICTION_COST = 10.0
FEWEST_UNPREDICTABLE = 12_000
"""Rows. A branch predictor can learn the lengths of fewer."""
SLICE_COSTS: dict[type[Sliced], float] = {Diagonals: 15.0, Columns: 15.0, Ell: 30.0}
SLOT_COSTS: dict[type[Sliced], float] = {Diagonals: 5.0, Columns: 4.5, Ell: 11.0}
ELL_PADDING = 1.1
"""Sorting the rows by length leaves little."""
LEAST_GAIN = 1.1


def choose_layout(positions: np.ndarray, coordinates: np.ndarray, columns: int, itemsize: int) -> Encoding | None:
    """Takes the buffers of CSR. None means that nothing beats it."""
    slices, entries = (len(positions) - 1) // LANES, len(coordinates)
    if entries < FEWEST_ENTRIES or not slices:
        return None
    count = min(slices, max(FEWEST_SLICES_SAMPLED, SAMPLED_ENTRIES * slices // entries))
    # Steps of the golden ratio do not fall in with any period of the matrix.
    firsts = (np.arange(1, count + 1) * 0.6180339887 % 1 * slices).astype(np.int64) * LANES
    edges = positions[firsts[:, None] + np.arange(LANES + 1)].astype(np.int64)
    lengths = edges[:, 1:] - edges[:, :-1]
    rows = np.repeat(np.arange(lengths.size), lengths.ravel())
    sources = np.arange(len(rows)) + (edges[:, :-1].ravel() - lengths.cumsum() + lengths.ravel())[rows]
    keys = rows // LANES * (columns + LANES) + coordinates[sources]
    slots = {
        Ell: int(len(rows) / LANES * ELL_PADDING),
        Columns: _distinct(keys),
        Diagonals: _distinct(keys - rows % LANES),
    }
    changes = np.count_nonzero(lengths[:, 1:] != lengths[:, :-1]) if len(positions) > FEWEST_UNPREDICTABLE else 0
    as_given = len(rows) * ENTRY_COST + lengths.size * ROW_COST + changes * MISPREDICTION_COST
    width = 16 if columns + LANES <= 1 << 16 else 32 if columns + LANES < 1 << 31 else 64
    budget = MOST_GROWTH * (len(rows) * (itemsize + coordinates.itemsize) + lengths.size * positions.itemsize)
    costs = {
        level: number * SLOT_COSTS[level] + count * SLICE_COSTS[level]
        for level, number in slots.items()
        if number * (LANES * itemsize + level(parameters=(LANES,)).slot_words * width // 8) <= budget
    }
    best = min(costs, key=costs.__getitem__, default=None)
    if best is None or costs[best] * LEAST_GAIN > as_given:
        return None
    return _encoding(best, max(32, 8 * positions.itemsize), width)


def _distinct(keys: np.ndarray) -> int:
    keys = np.sort(keys)
    return int(np.count_nonzero(keys[1:] != keys[:-1])) + bool(len(keys))


@cache
def _encoding(level: type[Sliced], pos_width: int, crd_width: int) -> Encoding:
    return plain([Dense(), level(parameters=(LANES,))]).with_widths(pos_width, crd_width)

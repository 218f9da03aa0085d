"""Chooses the layout of a matrix that multiplies a vector fastest, from a sample of its rows.

Imports no xDSL, since it runs whenever `sparsa.optimize` does.
"""

from functools import cache

import numpy as np

from sparsa.backend.target import host
from sparsa.formats.encoding import Encoding, plain
from sparsa.formats.levels.dense import Dense
from sparsa.formats.levels.sliced import Columns, Diagonals, Ell, Sliced

LANES = 8


def choose_layout(positions: np.ndarray, coordinates: np.ndarray, columns: int, itemsize: int) -> Encoding | None:
    """Takes the buffers of CSR. None means that nothing beats it."""
    tuning, slices, entries = host().tuning, (len(positions) - 1) // LANES, len(coordinates)
    if entries < tuning.fewest_inspected or not slices:
        return None
    count = min(slices, max(tuning.fewest_inspected_slices, tuning.inspected_entries * slices // entries))
    # Steps of the golden ratio do not fall in with any period of the matrix.
    firsts = (np.arange(1, count + 1) * 0.6180339887 % 1 * slices).astype(np.int64) * LANES
    edges = positions[firsts[:, None] + np.arange(LANES + 1)].astype(np.int64)
    lengths = edges[:, 1:] - edges[:, :-1]
    rows = np.repeat(np.arange(lengths.size), lengths.ravel())
    sources = np.arange(len(rows)) + (edges[:, :-1].ravel() - lengths.cumsum() + lengths.ravel())[rows]
    keys = rows // LANES * (columns + LANES) + coordinates[sources]
    slots = {
        Ell: int(len(rows) / LANES * tuning.ell_padding),
        Columns: _distinct(keys),
        Diagonals: _distinct(keys - rows % LANES),
    }
    changes = np.count_nonzero(lengths[:, 1:] != lengths[:, :-1]) if len(positions) > tuning.fewest_unpredictable else 0
    as_given = len(rows) * tuning.entry_cost + lengths.size * tuning.row_cost + changes * tuning.misprediction_cost
    width = 16 if columns + LANES <= 1 << 16 else 32 if columns + LANES < 1 << 31 else 64
    given_bytes = len(rows) * (itemsize + coordinates.itemsize) + lengths.size * positions.itemsize
    budget = tuning.most_layout_growth * given_bytes
    prices = {Ell: tuning.ell_costs, Columns: tuning.columns_costs, Diagonals: tuning.diagonals_costs}
    costs = {
        level: np.dot(prices[level], (count, number))
        for level, number in slots.items()
        if number * (LANES * itemsize + level(parameters=(LANES,)).slot_words * width // 8) <= budget
    }
    best = min(costs, key=costs.__getitem__, default=None)
    if best is None or costs[best] * tuning.least_layout_gain > as_given:
        return None
    return _encoding(best, max(32, 8 * positions.itemsize), width)


def _distinct(keys: np.ndarray) -> int:
    keys = np.sort(keys)
    return int(np.count_nonzero(keys[1:] != keys[:-1])) + bool(len(keys))


@cache
def _encoding(level: type[Sliced], pos_width: int, crd_width: int) -> Encoding:
    return plain([Dense(), level(parameters=(LANES,))]).with_widths(pos_width, crd_width)

"""Checks that the duplicates in a file add up to integers that fit."""

import numpy as np

from sparsa.array.construction.assembling import from_coords
from sparsa.io.errors import FileFormatError
from sparsa.io.streams import PathLike
from sparsa.io.table import Entries


def check_sums(path: PathLike, entries: Entries, dtype: np.dtype) -> None:
    """Raises if duplicates overflow `dtype`. A single value that does not fit is left for the caller to report."""
    values = np.real(entries.values)
    if dtype.kind not in "iu" or not len(values):
        return
    limits, low, high = np.iinfo(dtype), values.min().item(), values.max().item()

    def fit(count: int) -> bool:
        return limits.min <= low * count and high * count <= limits.max

    if not fit(1) or fit(len(values)) or _is_increasing(entries):
        return
    # Wrapping moves a sum by the whole range of the type, which a float tells from its own rounding.
    sums, wrapped = (from_coords(entries.coordinates, values.astype(x), entries.shape) for x in (np.float64, dtype))
    (_, *coordinates), totals = sums.disassemble()
    is_lost = abs(totals - wrapped.disassemble()[1]) > 2.0 ** (limits.bits - 1)
    if is_lost.any():
        entry = is_lost.argmax()
        cell = ", ".join(str(int(row[entry]) + 1) for row in coordinates)
        raise FileFormatError(
            f"{path}: the entries at ({cell}) add up to {totals[entry]:.16g}, which does not fit {dtype}"
        )


def _is_increasing(entries: Entries) -> bool:
    """Whether the entries are distinct and sorted, by rows or by columns, as those of most files are."""
    for rows in (entries.coordinates[::-1], entries.coordinates):
        follows = np.False_
        for row in rows:
            follows = (row[1:] > row[:-1]) | ((row[1:] == row[:-1]) & follows)
        if follows.all():
            return True
    return False

"""What a value is at one moment, in plain NumPy terms, and how two values are compared."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from support import entry_table, stores_only_entries

import sparsa as sa

# By the bits of a real part. Sums in float32 are promised to 1e-6, and a filled product may cancel eight bits.
TOLERANCES = {16: 2e-3, 32: 2e-6, 64: 1e-12}


class Mismatch(AssertionError):
    """A failed check. Failures are grouped by `kind`."""

    def __init__(self, kind, detail=""):
        super().__init__(f"{kind}: {detail}")
        self.kind, self.detail = kind, detail


def require_equal(kind, actual, expected):
    if actual != expected:
        raise Mismatch(kind, f"{actual}, expected {expected}")


@dataclass(frozen=True)
class Snapshot:
    values: Any
    """A private copy of the dense equivalent. Python numbers and keys stay as they are."""
    stored: np.ndarray | None = None
    """The pattern, if the array is sparse."""
    fill: Any = 0
    format: str | None = None
    blocks: np.ndarray | None = None
    """For each stored cell, a number that it shares with the cells that its format cannot store apart from it."""
    has_blocks: bool = False
    is_writeable: bool = True

    @property
    def is_sparse(self):
        return self.stored is not None

    @property
    def pattern(self):
        return self.stored if self.is_sparse else np.ones(np.shape(self.values), bool)

    @property
    def absent_zeros(self):
        return ~self.pattern & (self.fill == 0)


def snapshot(value):
    """Also checks that a sparse array's structure is valid and sorted."""
    if isinstance(value, np.ndarray):
        return Snapshot(value.copy(), is_writeable=value.flags.writeable)
    if not isinstance(value, sa.SparseArray):
        return Snapshot(value)
    try:
        table = entry_table(value)
    except (AssertionError, IndexError) as error:
        raise Mismatch("structure", f"{value!r}: {error}") from None
    require_equal("nnz", value.nnz, len(table.values))

    def spread(entries, absent):
        cells = np.full(value.shape, absent, entries.dtype)
        cells[table.coordinates] = entries if value.ndim else entries[0]
        return cells

    stored = spread(np.ones(len(table.values), bool), False)
    values, blocks = spread(table.values, value.fill_value), spread(table.blocks, -1)
    has_blocks = value.format != "dense" and not stores_only_entries(value)
    return Snapshot(values, stored, value.fill_value, value.format, blocks, has_blocks)


def differs(left, right):
    """As `!=`, with NaN equal to itself."""
    return (left != right) & ((left == left) | (right == right))


def tolerance_of(dtype):
    return TOLERANCES[np.finfo(dtype).bits] if dtype.kind in "fc" else 0


def largest_finite(values):
    magnitudes = np.abs(np.asarray(values).astype(np.complex128))
    return magnitudes[np.isfinite(magnitudes)].max(initial=0)


def require_same_cells(kind, actual, expected, is_wrong):
    if np.any(is_wrong):
        cell = tuple(np.argwhere(is_wrong)[0].tolist())
        raise Mismatch(kind, f"{np.sum(is_wrong)} cells; at {cell}: {actual[cell]}, expected {expected[cell]}")


def require_close(actual, expected, slack=0, kind="values"):
    """Shapes and dtypes are equal, and values differ by their rounding and `slack` at most."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    require_equal("shape", actual.shape, expected.shape)
    require_equal("dtype", actual.dtype, expected.dtype)
    is_wrong = differs(actual, expected)
    if expected.dtype.kind in "fc" and is_wrong.any():
        wide = expected.astype(np.complex128)
        limit = tolerance_of(expected.dtype) * abs(wide) + slack + np.finfo(expected.dtype).smallest_subnormal
        is_wrong &= ~(np.isfinite(expected) & (abs(actual - wide) <= limit))
        if expected.dtype.kind == "c":
            # NumPy's own loops disagree on which part of a complex number is inf and which NaN.
            is_wrong &= np.isfinite(actual) | np.isfinite(expected)
    require_same_cells(kind, actual, expected, is_wrong)


def builtin_kinds(error):
    """The built-in classes by which a caller would catch the error."""
    return {kind for kind in (TypeError, ValueError, IndexError, OverflowError) if isinstance(error, kind)}

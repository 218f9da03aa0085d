"""How many rows a chain of kernels takes at a time."""

from sparsa.ir.value import Value

ENTRIES_A_THREAD = 1 << 16
"""Stored entries in a block: enough to pay for sharing each kernel out, and few enough to stay in cache."""
RESULT_CELLS_A_THREAD = 1 << 17
WHOLE_OVER_BLOCK = 8
"""Each block pulls the operands that are read whole through the cache again, so blocks grow with those."""


def rows_in_a_block(rows: Value, entries: Value, width: Value, whole: Value, threads: Value) -> Value:
    """The rows hold `entries` together, and each gives `width` cells. `whole` values are read by every block."""
    by_entries = (threads * ENTRIES_A_THREAD).max(whole // WHOLE_OVER_BLOCK) // (entries // rows.max(1) + 1)
    by_cells = (threads * RESULT_CELLS_A_THREAD).max(whole // WHOLE_OVER_BLOCK) // width.max(1)
    return by_entries.min(by_cells).max(threads)

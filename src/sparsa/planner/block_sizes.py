"""How many rows a chain of kernels takes at a time."""

from sparsa.backend.target import host
from sparsa.ir.value import Value


def rows_in_a_block(rows: Value, entries: Value, width: Value, whole: Value, threads: Value) -> Value:
    """The rows hold `entries` together, and each gives `width` cells. `whole` values are read by every block."""
    tuning = host().tuning
    fewest = whole // tuning.whole_over_row_block
    by_entries = (threads * tuning.row_block_entries).max(fewest) // (entries // rows.max(1) + 1)
    by_cells = (threads * tuning.row_block_cells).max(fewest) // width.max(1)
    return by_entries.min(by_cells).max(threads)

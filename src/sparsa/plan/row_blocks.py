"""How many rows a chain of kernels takes at a time."""

ENTRIES_A_THREAD = 1 << 16
"""Stored entries in a block: enough to pay for sharing each kernel out, and few enough to stay in cache."""
RESULT_CELLS_A_THREAD = 1 << 17

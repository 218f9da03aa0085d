"""How many rows a chain of kernels takes at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sparsa.backend.target import host
from sparsa.emit.storage import Storage
from sparsa.ir import types
from sparsa.ir.value import Value


class BlockSizer:
    """Cuts rows into blocks whose largest temporary has about the same size.

    A block may take so many rows, and so many entries of its sparse operands. The temporaries of each block scale both
    limits for the next.
    """

    def __init__(
        self, cut: Sequence[Storage], whole: Sequence[Storage], totals: Sequence[Storage], widest: Value
    ) -> None:
        """Every block reads the operands `whole`, and rewrites `totals`. `widest` bounds a row of the temporaries."""
        self._b = b = widest.b
        self._tuning = tuning = host().tuning
        self._rows, self._sparse = cut[0].level_size(0), [x for x in cut if not x.encoding.is_dense]
        threads = b.call("sparsa.core.thread_count", (), [types.INDEX])[0]
        shared = sum((x.values.length for x in whole), b.constant(0)) // tuning.whole_over_row_block
        shared = sum((x.values.length for x in totals), shared)
        # Each thread may clear a workspace as wide as a row.
        self._entries = (threads * widest.max(tuning.row_block_entries)).max(shared).to_float()
        self._cells = (threads * tuning.row_block_cells).max(shared).to_float()
        self._fewest = threads.max(tuning.fewest_block_rows)
        rows, entries = self._rows.max(1).to_float(), self._entries_before(self._rows).to_float()
        # The first block must fit even if all its rows are full.
        share = self._entries / (rows * widest.to_float()).max(rows + entries)
        self._limits = [b.variable(total * share.min(1.0)) for total in (rows, entries)]
        # Light rows may precede heavy ones, so there are several blocks wherever their workspaces cost little.
        blocks = ((rows + entries) * tuning.row_blocks_a_width / widest.max(1).to_float()).min(tuning.fewest_row_blocks)
        self._most_entries = b.select(widest > 0, (entries / blocks).max(self._limits[1].get()), entries)

    def _entries_before(self, row: Value) -> Value:
        return sum((x.first_leaf(0, row) for x in self._sparse), self._b.constant(0))

    @contextmanager
    def each_block(self) -> Iterator[tuple[Value, Value]]:
        """Loops over the blocks' first rows and ends. The body must call `measure`."""
        b = self._b
        cursor = b.variable(0)
        with b.while_(lambda: cursor.get() < self._rows):
            first, (rows, entries) = cursor.get(), (limit.get() for limit in self._limits)
            start = self._entries_before(first)
            goal = start + entries.min(self._most_entries).float_to_index()
            end = b.variable((first + self._fewest).min(self._rows))
            last = b.variable((first + rows.float_to_index()).min(self._rows))
            with b.while_(lambda: end.get() < last.get(), polls=False):
                middle = (end.get() + last.get() + 1) >> 1
                fits = self._entries_before(middle) <= goal
                end.set(b.select(fits, middle, end.get()))
                last.set(b.select(fits, last.get(), middle - 1))
            self._taken = end.get() - first, self._entries_before(end.get()) - start
            yield first, end.get()
            cursor.set(end.get())

    def measure(self, temporaries: Sequence[Storage]) -> None:
        """Sizes the next block by the arrays that this one has made."""
        growth = self._b.constant(self._tuning.most_row_block_growth, types.F64)
        for array in temporaries:
            room = self._cells if array.encoding.is_dense else self._entries
            growth = growth.min(room / array.values.length.max(1).to_float())
        for limit, taken in zip(self._limits, self._taken):
            limit.set((taken + 1).to_float() * growth)

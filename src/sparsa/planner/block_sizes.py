"""How many rows a chain of kernels takes at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sparsa.backend.target import host
from sparsa.emit.storage import Storage
from sparsa.ir import types
from sparsa.ir.value import Value


class BlockSizer:
    """Cuts rows into blocks whose largest temporary has about the same size.

    A row weighs one, and one more for each entry that the operands have in it. The temporaries of each block tell how
    much weight the next may take.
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
        mean = self._weight(self._rows).to_float() / self._rows.max(1).to_float()
        self._budget = b.variable(self._entries * (mean / widest.max(1).to_float()).min(1.0))

    def _weight(self, row: Value) -> Value:
        """Of all the rows before this one."""
        return sum((x.first_leaf(0, row) for x in self._sparse), row)

    @contextmanager
    def each_block(self) -> Iterator[tuple[Value, Value]]:
        """Loops over the blocks' first rows and ends. The body must call `measure`."""
        b = self._b
        first = b.variable(0)
        with b.while_(lambda: first.get() < self._rows):
            start = self._weight(first.get())
            goal = start + self._budget.get().float_to_index()
            end, last = b.variable((first.get() + self._fewest).min(self._rows)), b.variable(self._rows)
            with b.while_(lambda: end.get() < last.get(), polls=False):
                middle = (end.get() + last.get() + 1) >> 1
                fits = self._weight(middle) <= goal
                end.set(b.select(fits, middle, end.get()))
                last.set(b.select(fits, last.get(), middle - 1))
            self._taken = (self._weight(end.get()) - start).to_float()
            yield first.get(), end.get()
            first.set(end.get())

    def measure(self, temporaries: Sequence[Storage]) -> None:
        """Sizes the next block by the arrays that this one has made."""
        growth = self._b.constant(self._tuning.most_row_block_growth, types.F64)
        for array in temporaries:
            room = self._cells if array.encoding.is_dense else self._entries
            growth = growth.min(room / array.values.length.max(1).to_float())
        self._budget.set(self._taken * growth)

"""Slices, concatenates, shifts and reshapes tensors.

Each writes its entries in the order in which its sources store them. So the sources must be sorted and the result
must have its levels in that order, unless the `Destination` takes any order; the front ends convert around that.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from sparsa.emit.iterate.cursor import Cursor, root
from sparsa.emit.iterate.merging import Merge
from sparsa.emit.iterate.searching import locate
from sparsa.emit.rearrange.destination import Coordinates, Destination, EntryWriter
from sparsa.emit.rearrange.division import Divisor
from sparsa.emit.rearrange.selection import Choice, Selection
from sparsa.emit.storage import Storage, linearize
from sparsa.formats.selectors import Selector
from sparsa.ir.value import Value


def gather(source: Storage, choices: Sequence[Choice], destination: Destination) -> Storage:
    """The entries at the chosen coordinates. The result lacks the dimensions of which one point is chosen."""
    expected = source.values.length.to_float()
    for choice, size in zip(choices, source.sizes):
        expected *= choice.length.to_float() / size.to_float().max(1.0)
    kept = [dim for dim, choice in enumerate(choices) if choice.selector is not Selector.POINT]
    writer = EntryWriter(destination, expected * destination.tuning.rearranged_headroom + 1.0)
    Selection(source, choices, lambda at: {new: at[old] for new, old in enumerate(kept) if old in at}, writer).copy()
    return writer.finish()


def relocated(source: Storage, relocate: Callable[[Coordinates], Coordinates], destination: Destination) -> Storage:
    """Each entry at new coordinates. `relocate` gives as many of them as follow from the old ones that it gets."""
    writer = EntryWriter(destination, (source.values.length + 1).to_float())
    Selection(source, [*map(Choice.whole, source.sizes)], relocate, writer).copy()
    return writer.finish()


def _shifted(offsets: Coordinates, at: Coordinates) -> Coordinates:
    return {dim: coordinate + offsets.get(dim, 0) for dim, coordinate in at.items()}


def shift(source: Storage, offsets: Sequence[Value], destination: Destination) -> Storage:
    """Each entry moved by the offsets, which pads a sparse tensor."""
    return relocated(source, partial(_shifted, dict(enumerate(offsets))), destination)


def reshape(source: Storage, groups: Sequence[tuple[int, int]], destination: Destination) -> Storage:
    """The entries in row-major order under other sizes.

    `groups` cuts both shapes into runs of dimensions that hold the same elements, and has the lengths of each pair.
    """
    b = source.b
    cells = math.prod((size.to_float() for size in source.sizes), start=b.constant(1).to_float())
    divisors = [Divisor(size, cells) for size in destination.sizes]

    def relocate(at: Coordinates) -> Coordinates:
        placed, old, new = {}, range(0), range(0)
        for old_count, new_count in groups:
            old, new = range(old.stop, old.stop + old_count), range(new.stop, new.stop + new_count)
            if new and all(dim in at for dim in old):
                rest = linearize([at[dim] for dim in old], [source.sizes[dim] for dim in old], b.constant(0))
                assert isinstance(rest, Value)
                for dim in reversed(new[1:]):
                    rest, placed[dim] = divisors[dim].divide(rest)
                placed[new.start] = rest
        return placed

    return relocated(source, relocate, destination)


def concatenate(sources: Sequence[Storage], axis: int, destination: Destination) -> Storage:
    """The sources one after another along an axis. They are merged down to its level, and there take turns:

    for i in the rows that any source has:
        for each source that has row i: copy the row, with its columns shifted
    """
    b, selections = sources[0].b, []
    writer = EntryWriter(destination, sum((source.values.length for source in sources), b.constant(1)).to_float())
    offset = b.constant(0)
    for source in sources:
        whole = [*map(Choice.whole, source.sizes)]
        selections.append(Selection(source, whole, partial(_shifted, {axis: offset}), writer))
        offset += source.sizes[axis]
    if destination.takes_any_order:
        for selection in selections:
            selection.copy()
        return writer.finish()
    order, known, spans = sources[0].encoding.dim_order, {}, [root(b)] * len(sources)
    with ExitStack() as loops:
        for level, dim in enumerate(order[: order.index(axis)]):
            if all(source.encoding.levels[level].type.full for source in sources):
                known[dim] = loops.enter_context(b.for_(0, sources[0].level_size(level)))
                spans = [locate(source, level, span, known[dim]) for source, span in zip(sources, spans)]
            else:
                cursors = [Cursor.under(x, level, span, may_be_empty=True) for x, span in zip(sources, spans)]
                known[dim], spans = loops.enter_context(Merge(cursors).union())
        for selection, span in zip(selections, spans):
            with b.when(span[0] < span[1]):
                selection.copy_under(len(known), span, known)
    return writer.finish()

"""Fetches early what a walk's coming coordinates will address."""

from collections.abc import Sequence

from sparsa.emit.binding import Binder
from sparsa.emit.iterate.cursor import Cursor
from sparsa.emit.scope import Scope
from sparsa.emit.storage import Storage
from sparsa.ir import types
from sparsa.ir.value import Value
from sparsa.kernel.plan import Prefetch

_LINE_BITS = 512


def upcoming(binder: Binder, prefetch: Prefetch, position: Value) -> Value:
    """The coordinate some positions on, in whichever segment that is."""
    storage = binder.inputs[prefetch.operand]
    return storage.coordinate(prefetch.level, (position + prefetch.distance).min(storage.values.length - 1))


def prefetch_rows(binder: Binder, scope: Scope, cursor: Cursor, positions: Sequence[Value]) -> None:
    """Fetches the rows that a walk will soon select: prefetch(X[crd[p + distance], :]) for each position p."""
    b, prefetch = binder.b, binder.plan.prefetch
    if prefetch is None or (prefetch.operand, prefetch.level) != (cursor.operand, cursor.level):
        return
    for number in prefetch.rows_of:
        rows, matrix = binder.inputs[number], scope.places[number].position
        per_line = _LINE_BITS // types.bit_width(rows.values.element_type)
        lines = prefetch.lines if scope.lanes is None else min(prefetch.lines, scope.lanes.count // per_line)
        if not lines:
            continue
        with b.when(binder.prefetches, is_rare=True):
            for position in positions:
                row = upcoming(binder, prefetch, position)
                if rows.encoding.is_dense:
                    assert isinstance(matrix, Value)
                    row += matrix * rows.level_size(-2)
                    first = row * rows.level_size(-1) + (0 if scope.lanes is None else scope.lanes.start)
                else:
                    first = _open_segment(rows, row, upcoming(binder, prefetch, position + prefetch.distance))
                for line in range(lines):
                    b.prefetch(rows.values, first + line * per_line)


def _open_segment(rows: Storage, row: Value, later_row: Value) -> Value:
    """Fetches a sparse row's coordinates and a later row's position. Gives the row's first position."""
    positions, coordinates, _ = rows.buffers
    first = positions[row].to_index()
    rows.b.prefetch(positions, later_row)
    rows.b.prefetch(coordinates, first)
    return first

"""The positions of one input's level that a loop has to walk."""

from __future__ import annotations

from dataclasses import dataclass

from sparsa.emit.scope import Place
from sparsa.emit.storage import Storage
from sparsa.emit.vector.lanes import Index
from sparsa.ir.value import Value


@dataclass(frozen=True)
class Cursor:
    operand: int
    storage: Storage
    level: int
    start: Value
    end: Value
    has_runs: bool
    """Consecutive positions with one coordinate are taken as one."""

    @property
    def is_sorted(self) -> bool:
        return self.level < self.storage.encoding.sorted_depth

    @property
    def length(self) -> Value:
        return self.end - self.start

    def coordinate(self, position: Value) -> Value:
        return self.storage.coordinate(self.level, position)

    def after(self, position: Value, coordinate: Value, is_there: Value) -> Value:
        """The position that follows `coordinate` if `is_there`, and else `position`."""
        if not self.has_runs:
            return position + is_there.to_index()
        return self.storage.run_end(self.level, position + is_there.to_index(), self.end, coordinate)

    def place(self, position: Index, present: Value, following: Value | None = None, is_valid: bool = True) -> Place:
        return Place(self.level + 1, position, present, following if self.has_runs else None, is_valid)

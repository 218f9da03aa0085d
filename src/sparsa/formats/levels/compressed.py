from typing import Any

from sparsa.formats.levels.base import LevelType


class Compressed(LevelType):
    """Parent p owns the positions from `positions[p]` up to `positions[p + 1]`."""

    keyword = "compressed"
    has_positions = True

    def first_child(self, positions: Any, size: Any, parent: Any) -> Any:
        return positions[parent]

from typing import Any

from sparsa.formats.levels.base import LevelType


class Dense(LevelType):
    """Stores every coordinate under every parent."""

    keyword = "dense"
    full = True

    def first_child(self, positions: Any, size: Any, parent: Any) -> Any:
        return parent * size

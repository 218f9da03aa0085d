from typing import Any

from sparsa.formats.levels.base import LevelType


class Singleton(LevelType):
    """Stores exactly one coordinate for each parent position, as the tail of COO does."""

    keyword = "singleton"
    extends_parent = True

    def first_child(self, positions: Any, size: Any, parent: Any) -> Any:
        return parent

    def misplacement(self, above: LevelType | None, is_last: bool, block: int | None) -> str | None:
        if above is None or not (above.has_positions or above.extends_parent):
            return "a singleton level must follow a compressed, loose_compressed or singleton level"
        if above.extends_parent and above.soa != self.soa:
            return "either all singleton levels are soa or none is"
        return None

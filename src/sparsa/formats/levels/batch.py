from sparsa.formats.levels.base import LevelType
from sparsa.formats.levels.dense import Dense


class Batch(Dense):
    """A leading dense level. MLIR gives each batch its own buffers; Sparsa joins them end to end."""

    keyword = "batch"
    splits_buffers = True

    def misplacement(self, above: LevelType | None, is_last: bool, block: int | None) -> str | None:
        return None if above is None or above.splits_buffers else "batch levels must come first"

"""Level types, one a file. Importing one makes its keyword known to format strings."""

from sparsa.formats.levels import batch, compressed, dense, loose_compressed, singleton, sliced, structured
from sparsa.formats.levels.base import LevelType

__all__ = ["LevelType", "batch", "compressed", "dense", "loose_compressed", "singleton", "sliced", "structured"]

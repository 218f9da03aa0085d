"""Level types, one a file. A new file here is a new keyword in format strings."""

import importlib
import pkgutil

from sparsa.formats.levels.base import LevelType

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["LevelType"]

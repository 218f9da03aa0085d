"""Arrays of other libraries as operands. `sparsa.interop` registers how to read them."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any

Converter = Callable[[Any, bool | None], Any]
"""Takes an object and `asarray`'s `copy`, and gives a `SparseArray` or an ndarray."""

_CONVERTERS: dict[str, Converter] = {}
_NATIVE_PACKAGES = {"builtins", "numpy", "sparsa"}


def register(package: str, convert: Converter) -> None:
    """`convert` reads the objects whose class, or one of its bases, comes from this top-level package."""
    _CONVERTERS[package] = convert


def is_scipy(value: object) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(value)


def converter_for(value: object) -> Converter | None:
    packages = [cls.__module__.partition(".")[0] for cls in type(value).__mro__]
    if _NATIVE_PACKAGES.issuperset(packages):
        return None
    if is_scipy(value):
        return _CONVERTERS["scipy.sparse"]
    importlib.import_module("sparsa.interop")
    return next((_CONVERTERS[package] for package in packages if package in _CONVERTERS), None)

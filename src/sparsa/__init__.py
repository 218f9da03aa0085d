"""Sparsa: a sparse tensor compiler. Write it as if it were dense, and say how each tensor is stored."""

import importlib
from typing import Any

from sparsa.array import api as _api
from sparsa.array import functions as _functions
from sparsa.array.api import *  # noqa: F403
from sparsa.array.borrowing import reading_in_place as _reading_in_place
from sparsa.array.numpy_protocols import is_implemented as _is_implemented
from sparsa.configuration import options
from sparsa.errors import SparsaError
from sparsa.formats.names import bsr
from sparsa.interop.registration import register_with_libraries
from sparsa.runtime.threads import get_num_threads, set_num_threads

__version__ = "0.1.0"

_ON_USE = {"compile": "sparsa.mlir.programs", "read": "sparsa.io", "write": "sparsa.io"}

__all__ = ["SparsaError", "bsr", "get_num_threads", "options", "set_num_threads"]
__all__ += [name for name in vars(_api) if not name.startswith("_")]  # pyright: ignore[reportUnsupportedDunderAll]

for _name, _function in vars(_functions).items():
    # `asarray` reads foreign arrays itself.
    if not _name.startswith("_") and _name != "asarray":
        globals()[_name] = _reading_in_place(_function)
        globals()[_name].__module__, globals()[_name].__qualname__ = __name__, _name


def __getattr__(name: str) -> Any:
    if name not in _ON_USE:
        hint = f"; numpy.{name} takes sparse arrays" if _is_implemented(name) else ""
        raise AttributeError(f"module 'sparsa' has no attribute {name!r}{hint}")
    return getattr(importlib.import_module(_ON_USE[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_ON_USE]


register_with_libraries()

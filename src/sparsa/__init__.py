"""Sparsa: a sparse tensor compiler. Write it as if it were dense, and say how each tensor is stored."""

from typing import Any

from sparsa.array import api as _api
from sparsa.array import functions as _functions
from sparsa.array.api import *  # noqa: F403
from sparsa.array.borrowing import reading_in_place as _reading_in_place
from sparsa.array.numpy_protocols import is_implemented as _is_implemented
from sparsa.array.sparse_array import add_methods as _add_methods
from sparsa.array.sparse_methods import SparseMethods as _SparseMethods
from sparsa.configuration import options
from sparsa.errors import SparsaError
from sparsa.formats.names import bsr
from sparsa.interop.registration import register_libraries as _register_libraries
from sparsa.runtime.threads import get_num_threads, set_num_threads

__version__ = "0.1.0"

__all__ = ["SparsaError", "bsr", "get_num_threads", "options", "set_num_threads"]
__all__ += [name for name in vars(_api) if not name.startswith("_")]  # pyright: ignore[reportUnsupportedDunderAll]

for _name, _function in vars(_functions).items():
    # `asarray` reads foreign arrays itself.
    if not _name.startswith("_") and _name != "asarray":
        globals()[_name] = _reading_in_place(_function)
        globals()[_name].__module__, globals()[_name].__qualname__ = __name__, _name

_add_methods(_SparseMethods)
_register_libraries(__version__)


def __getattr__(name: str) -> Any:
    """Imports what most programs do not need, on first use."""
    if name == "compile":
        from sparsa.mlir.programs import compile

        return compile
    if name in ("read", "write"):
        from sparsa.io import read, write

        return read if name == "read" else write
    hint = f"; numpy.{name} takes sparse arrays" if _is_implemented(name) else ""
    raise AttributeError(f"module 'sparsa' has no attribute {name!r}{hint}")


def __dir__() -> list[str]:
    return [*globals(), "compile", "read", "write"]

"""Finds the arrays that a function can reach other than through its traced arguments."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterable
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from sparsa.array.traced import Traced

MOST_VISITED = 2000

_ATOMS = frozenset((int, float, complex, bool, str, bytes, type(None), np.ufunc, np.float64))
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "sparsa"}
"""Their globals hold none of the user's arrays."""


def reachable_arrays(roots: Iterable[Any]) -> tuple[list[Any], bool]:
    """The ndarrays and tracers behind closures, globals, attributes and items, and whether the search was complete."""
    found, seen, names, waiting = [], set(), set(), list(roots)
    for value in waiting:
        if type(value) in _ATOMS or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, np.ndarray | Traced):
            found.append(value)
        else:
            waiting += _referents(value, names)[:MOST_VISITED]
        if len(waiting) >= MOST_VISITED:
            return found, False
    return found, True


def _referents(value: Any, names: set[str]) -> list[Any]:
    """`names` collects those that the functions so far use, as globals or as attributes."""
    if type(value) is FunctionType:
        own = () if _is_library(value.__module__) else _names_in(value.__code__)
        names.update(own)
        used = [value.__globals__[name] for name in own if name in value.__globals__]
        return [*used, *gc.get_referents(*value.__closure__ or ()), value.__defaults__, value.__kwdefaults__]
    if isinstance(value, ModuleType | type):
        if _is_library(value.__module__ if isinstance(value, type) else value.__name__):
            return []
        members = vars(value)
        return [*(members[name] for name in (*names, "__call__") if name in members), *getattr(value, "__bases__", ())]
    if type(value).__module__.startswith("sparsa."):
        return [getattr(value, "__wrapped__", None)]
    return gc.get_referents(value)


@lru_cache(maxsize=1024)
def _is_library(module: str | None) -> bool:
    return module is not None and module.partition(".")[0] in _LIBRARIES


@lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> frozenset[str]:
    return frozenset(code.co_names).union(*(_names_in(x) for x in code.co_consts if isinstance(x, CodeType)))

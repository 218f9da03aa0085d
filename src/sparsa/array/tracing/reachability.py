"""Finds what a function can reach other than through its traced arguments."""

import gc
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import filterfalse
from types import CellType, CodeType, FunctionType, ModuleType

import numpy as np

from sparsa.array.tracing.traced import Traced

MOST_VISITED = 2000

_ATOMS = frozenset((int, float, complex, bool, str, bytes, type(None), np.ufunc, np.float64))
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "sparsa"}
"""Their globals hold none of the user's arrays."""


class Reach:
    """The objects behind the closures, globals, attributes and items of `roots`, up to a limit."""

    def __init__(self, roots: Iterable[object]) -> None:
        self.objects: dict[int, object] = {}
        self.arrays: list[np.ndarray | Traced] = []
        """The ndarrays and tracers among them."""
        self.is_complete = False
        names, waiting = set(), list(roots)
        for value in waiting:
            if type(value) in _ATOMS or id(value) in self.objects:
                continue
            self.objects[id(value)] = value
            if isinstance(value, (np.ndarray, Traced)):
                self.arrays.append(value)
            elif len(waiting) >= MOST_VISITED:
                return
            else:
                waiting += _referents(value, names)
        self.is_complete = True

    def may_hold(self, value: object) -> bool:
        """Whether the object, or the memory of an ndarray, may be within reach."""
        if not self.is_complete or id(value) in self.objects:
            return True
        if not self.arrays or not isinstance(value, np.ndarray):
            return False
        return any(isinstance(other, np.ndarray) and np.may_share_memory(value, other) for other in self.arrays)

    def variables(self, is_skipped: Callable[[object], bool]) -> Iterator[tuple[object, Callable[[object], None]]]:
        """The value of each item, attribute, global and closure cell, and what sets it."""
        for holder in filterfalse(is_skipped, self.objects.values()):
            if type(holder) is CellType:
                yield from ((x, partial(setattr, holder, "cell_contents")) for x in gc.get_referents(holder))
                continue
            if type(holder) is FunctionType:
                holder, keys = holder.__globals__, _globals_of(holder)
            elif isinstance(holder, (list, deque)):
                keys = range(len(holder))
            else:
                holder = holder if isinstance(holder, dict) else getattr(holder, "__dict__", None)
                keys = list(holder) if isinstance(holder, dict) else ()
            yield from ((holder[key], partial(holder.__setitem__, key)) for key in keys)  # pyright: ignore


def _referents(value: object, names: set[str]) -> list[object]:
    """The objects that a value refers to. `names` collects the globals and attributes that functions so far use."""
    if type(value) is FunctionType:
        names.update(_names_in(value.__code__))
        used = [value.__globals__[name] for name in _globals_of(value)]
        return [*used, *(value.__closure__ or ()), value.__defaults__, value.__kwdefaults__]
    if isinstance(value, (ModuleType, type)):
        if _is_library(value.__module__ if isinstance(value, type) else value.__name__):
            return []
        members = vars(value)
        return [*(members[name] for name in (*names, "__call__") if name in members), *getattr(value, "__bases__", ())]
    if type(value).__module__.startswith("sparsa."):
        return [getattr(value, "__wrapped__", None)]
    return gc.get_referents(value)


def _globals_of(function: FunctionType) -> list[str]:
    names = () if _is_library(function.__module__) else _names_in(function.__code__)
    return [name for name in names if name in function.__globals__]


@lru_cache(maxsize=1024)
def _is_library(module: str | None) -> bool:
    return module is not None and module.partition(".")[0] in _LIBRARIES


@lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> frozenset[str]:
    return frozenset(code.co_names).union(*(_names_in(x) for x in code.co_consts if isinstance(x, CodeType)))

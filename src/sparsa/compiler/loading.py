"""Gives callable kernels: from the disk cache if it can, and else by compiling."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from llvmlite.binding.orcjit import ResourceTracker

from sparsa.backend.target import host
from sparsa.compiler import disk_cache
from sparsa.configuration import Options
from sparsa.formats.levels import LevelType
from sparsa.runtime.abi import ENTRY_PREFIX
from sparsa.runtime.calls import Caller, Kernel
from sparsa.runtime.linker import ObjectCode, Result, link

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

Source = Callable[[], tuple["ModuleOp", Mapping[str, tuple[Result, ...]]]]
"""Builds a module, and describes the results of its entries."""

# Held across a fork, so that the child never inherits a half-done compilation.
_lock = threading.RLock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def load_kernels(key: str, source: Source, options: Options, is_long: bool = False) -> dict[str, Kernel]:
    """The entries of the module that `key` stands for. Callers keep them; this does not."""

    def compile_source() -> ObjectCode:
        from sparsa.compiler.pipeline import compile_module

        return compile_module(*source(), options, host())

    with _lock:
        code = _cached(f"{key}\n{options}", compile_source)
        linked = _link(code)
        return {name: caller().bind(linked, ENTRY_PREFIX + name, x, is_long) for name, x in code.entries.items()}


@cache
def library_entry(library: str, name: str, results: tuple[Result, ...]) -> Kernel:
    """An entry of one of the libraries in `native`."""
    with _lock:
        return caller().bind(_library(library), ENTRY_PREFIX + name, results, is_long=False)


@cache
def caller() -> Caller:
    return Caller(_library("core"))


@cache
def _library(name: str) -> ResourceTracker:
    def compile_source() -> ObjectCode:
        from sparsa.compiler.pipeline import compile_library

        return compile_library(name, host())

    return _link(_cached(f"library {name}", compile_source))


def _link(code: ObjectCode) -> ResourceTracker:
    return link(code, [_library(name) for name in code.libraries])


def _cached(key: str, compile_source: Callable[[], ObjectCode]) -> ObjectCode:
    # The cache's keys cover this package's source, and not that of a user's level type.
    others = [x for x in LevelType.by_keyword.values() if not x.__module__.startswith("sparsa.")]
    if any(level.keyword in key or level.__name__ in key for level in others):
        return compile_source()
    code = disk_cache.load(key)
    if code is None:
        code = compile_source()
        disk_cache.store(key, code)
    return code

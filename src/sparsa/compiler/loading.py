"""Gives callable kernels: from the disk cache if it can, and else by compiling."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from llvmlite.binding.orcjit import ResourceTracker

from sparsa.backend.target import host
from sparsa.compiler import debug, disk_cache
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

    # The cache's keys cover this package's source and not that of a user's level type, so its kernels are not stored.
    foreign = {word: x for word, x in LevelType.by_keyword.items() if not x.__module__.startswith("sparsa.")}
    key = f"{key}\n{options}\n{sorted(foreign)}"
    with _lock:
        code = None if debug.level() else disk_cache.load(key)
        if code is None:
            from sparsa.compiler.pipeline import compile_module

            with debug.timed("the front end"):
                module, entries = source()
            is_storable = not foreign or _level_types(module).isdisjoint(foreign.values())
            code = compile_module(module, entries, options, host())
            if is_storable:
                disk_cache.store(key, code)
        linked = _link(code)
        return {name: caller().bind(linked, ENTRY_PREFIX + name, x, is_long) for name, x in code.entries.items()}


def load_routine(key: str, define: Callable[[ModuleOp], None], results: tuple[Result, ...]) -> Kernel:
    """The entry "run" that `define` adds to a module, as loops over buffers. Callers keep it; this does not."""
    with _lock:
        code = None if debug.level() else disk_cache.load(key)
        if code is None:
            from sparsa.compiler.pipeline import compile_routine

            code = compile_routine(define, host())
            disk_cache.store(key, code)
        return caller().bind(_link(code), ENTRY_PREFIX + "run", results, is_long=False)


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
    key = f"library {name}"
    code = None if debug.level() >= debug.Detail.LIBRARIES else disk_cache.load(key)
    if code is None:
        from sparsa.compiler.libraries import compile_library

        code = compile_library(name, host())
        disk_cache.store(key, code)
    return _link(code)


def _link(code: ObjectCode) -> ResourceTracker:
    return link(code, [_library(name) for name in code.libraries])


def _level_types(module: ModuleOp) -> set[type[LevelType]]:
    """Those of the module's tensors."""
    from sparsa.ir.types import encoding_of

    values = [value for op in module.walk() for value in (*op.operands, *op.results)]
    encodings = filter(None, (encoding_of(value.type) for value in values))
    return {type(level.type) for encoding in encodings for level in encoding.levels}

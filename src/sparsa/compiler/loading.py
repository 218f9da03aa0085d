"""Gives callable kernels: from the disk cache if it can, and else by compiling."""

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
from sparsa.runtime.calls import Caller, NativeFunction
from sparsa.runtime.linker import EntryResult, ObjectCode, link

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from sparsa.compiler.pipeline import KernelDescriber

type Source = Callable[[], tuple[ModuleOp, Mapping[str, tuple[EntryResult, ...]]]]
"""Builds a module, and describes the results of its entries."""

# Held across a fork, so that the child never inherits a half-done compilation.
compiling = threading.RLock()
os.register_at_fork(before=compiling.acquire, after_in_parent=compiling.release, after_in_child=compiling.release)


def load_kernels(
    key: str, source: Source, options: Options, is_long: bool = False, describe: KernelDescriber | None = None
) -> dict[str, NativeFunction]:
    """The entries of the module that `key` stands for. Callers keep them; this does not."""

    # The cache's keys cover this package's source and not that of a user's level type, so its kernels are not stored.
    foreign = {word: x for word, x in LevelType.by_keyword.items() if not x.__module__.startswith("sparsa.")}

    def compile_source() -> tuple[ObjectCode, bool]:
        from sparsa.compiler.pipeline import compile_module

        with debug.timed("the front end"):
            module, entries = source()
        is_storable = not foreign or _level_types(module).isdisjoint(foreign.values())
        return compile_module(module, entries, options, host(), describe), is_storable

    with compiling:
        code = _cached(f"{key}\n{options}\n{sorted(foreign)}", compile_source, debug.Detail.GRAPH)
        linked = _link(code)
        return {name: caller().bind(linked, ENTRY_PREFIX + name, x, is_long) for name, x in code.entries.items()}


def load_routine(
    key: str, define: Callable[[ModuleOp], None], results: tuple[EntryResult, ...], is_storable: bool = True
) -> NativeFunction:
    """The entry "run" that `define` adds to a module, as loops over buffers. Callers keep it; this does not."""

    def compile_source() -> tuple[ObjectCode, bool]:
        from sparsa.compiler.pipeline import compile_routine

        return compile_routine(define, host()), is_storable

    with compiling:
        code = _cached(f"{key}\n{is_storable}", compile_source, debug.Detail.GRAPH)
        return caller().bind(_link(code), ENTRY_PREFIX + "run", results, is_long=False)


@cache
def library_entry(library: str, name: str, results: tuple[EntryResult, ...]) -> NativeFunction:
    """An entry of one of the libraries in `native`."""
    with compiling:
        return caller().bind(_library(library), ENTRY_PREFIX + name, results, is_long=False)


@cache
def caller() -> Caller:
    """What makes Python functions of entries, with the core library behind it."""
    return Caller(_library("core"))


@cache
def _library(name: str) -> ResourceTracker:
    def compile_source() -> tuple[ObjectCode, bool]:
        from sparsa.compiler.libraries import compile_library

        return compile_library(name, host()), True

    return _link(_cached(f"library {name}", compile_source, debug.Detail.LIBRARIES))


def _cached(key: str, compile_source: Callable[[], tuple[ObjectCode, bool]], shown_from: debug.Detail) -> ObjectCode:
    """`compile_source` also says whether its code may be stored. A compilation that is to be shown is never skipped."""
    code = None if debug.level() >= shown_from else disk_cache.load(key)
    if code is None:
        code, is_storable = compile_source()
        if is_storable:
            disk_cache.store(key, code)
    return code


def _link(code: ObjectCode) -> ResourceTracker:
    return link(code, [_library(name) for name in code.libraries])


def _level_types(module: ModuleOp) -> set[type[LevelType]]:
    """Those of the module's tensors."""
    from sparsa.ir.types import encoding_of

    values = [value for op in module.walk() for value in (*op.operands, *op.results)]
    encodings = filter(None, (encoding_of(value.type) for value in values))
    return {type(level.type) for encoding in encodings for level in encoding.levels}

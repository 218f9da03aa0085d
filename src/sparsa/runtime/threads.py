"""How many threads a kernel may use."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable

from sparsa.errors import ArgumentError

MAX_THREADS = 1024

_count: int | None = None
_listeners: list[Callable[[int], None]] = []


def get_num_threads() -> int:
    """The most threads that one kernel uses: `SPARSA_NUM_THREADS`, or else the available cores."""
    if _count is not None:
        return _count
    if text := os.environ.get("SPARSA_NUM_THREADS", "").strip():
        if not text.isdecimal():
            raise ArgumentError(f"SPARSA_NUM_THREADS must be a positive integer, not {text!r}")
        return _checked(int(text))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def set_num_threads(count: int) -> None:
    """Sets the most threads that one kernel uses, for the whole process."""
    global _count
    _count = _checked(operator.index(count))
    for listener in _listeners:
        listener(_count)


def follow_thread_count(listener: Callable[[int], None]) -> None:
    """Tells `listener` the count now and whenever it changes."""
    listener(get_num_threads())
    _listeners.append(listener)


def _checked(count: int) -> int:
    if not 1 <= count <= MAX_THREADS:
        raise ArgumentError(f"the number of threads must be between 1 and {MAX_THREADS}, not {count}")
    return count

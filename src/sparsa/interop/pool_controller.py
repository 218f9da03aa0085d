"""Lets threadpoolctl see and limit the thread pool."""

import sys
from typing import Any

import threadpoolctl

from sparsa.runtime import threads


class PoolController(threadpoolctl.LibController):
    user_api = internal_api = "sparsa"
    # threadpoolctl finds pools by shared library. The pool is generated code, which lives in this one's JIT.
    filename_prefixes = ("libllvmlite",)

    def get_num_threads(self) -> Any:
        return threads.get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        threads.set_num_threads(min(max(num_threads, 1), threads.MAX_THREADS))

    def get_version(self) -> Any:
        return sys.modules["sparsa"].__version__


threadpoolctl.register(PoolController)

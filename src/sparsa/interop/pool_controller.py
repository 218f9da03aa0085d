"""Shows the thread pool to threadpoolctl.

It has no entry point and looks for no protocol, so the only way to be listed is to import it. It is one small file.
"""

import os

from sparsa.runtime import threads

_OPENMP_SETTING = "KMP_DUPLICATE_LIB_OK"
"""Importing threadpoolctl sets it, which would silence an OpenMP error in programs that never asked for that."""


def register_pool(version: str) -> None:
    """Registers the pool's controller, if threadpoolctl is installed."""
    was_set = _OPENMP_SETTING in os.environ
    try:
        from threadpoolctl import LibController, register
    except ImportError:
        return
    finally:
        if not was_set:
            os.environ.pop(_OPENMP_SETTING, None)

    class PoolController(LibController):
        user_api = internal_api = "sparsa"
        # threadpoolctl finds pools by shared library. The pool is generated code, which lives in this one's JIT.
        filename_prefixes = ("libllvmlite",)

        def get_num_threads(self) -> int:  # pyright: ignore[reportIncompatibleMethodOverride]
            return threads.get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            threads.set_num_threads(min(max(num_threads, 1), threads.MAX_THREADS))

        def get_version(self) -> str:  # pyright: ignore[reportIncompatibleMethodOverride]
            return version

    register(PoolController)

"""Shows the thread pool to threadpoolctl.

It has no entry point and looks for no protocol, so the only way to be listed is to import it. It is one small file.
"""

from sparsa.runtime import threads


def register_pool(version: str) -> None:
    """Does nothing without threadpoolctl 3.2, the first that takes other libraries' controllers."""
    try:
        from threadpoolctl import LibController, register
    except ImportError:
        return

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

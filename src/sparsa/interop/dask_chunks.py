"""`SparseArray` as a chunk of `dask.array`.

Dask computes on chunks through NumPy's protocols, and sizes them with `sys.getsizeof`. It also has two tables of types,
but no entry point for either, and it may be imported at any time, in any worker. So nothing here relies on being
registered beforehand.
"""

import sys
from collections.abc import Callable
from typing import Any

from sparsa.array.sparse_array import SparseArray
from sparsa.runtime.extras import require


def introduce(value: object) -> bool:
    """Whether the value is a Dask array. If so, Dask knows `SparseArray` as a chunk type from now on.

    That matters only beside a bare `SparseArray`. Dask leaves such an operation to the operand that it does not know,
    which comes here and then hands the operation back.
    """
    module = sys.modules.get("dask.array")
    if module is None or not isinstance(value, module.Array):
        return False
    if not module.chunk_types.is_valid_chunk_type(SparseArray):
        module.register_chunk_type(SparseArray)
    return True


def with_dense_counts(sum: Callable[..., Any]) -> Callable[..., Any]:
    """Our `np.sum`, with an ndarray as the result where Dask counts a chunk's numbers, since it assigns to the counts.

    A worker may do so before any of our code has had a chance to register in `nannumel_lookup`. Only the caller's frame
    tells that call from others.
    """

    def sum_for_dask(*args: Any, **kwargs: Any) -> Any:
        total = sum(*args, **kwargs)
        if not isinstance(total, SparseArray):
            return total
        caller = sys._getframe(1).f_back  # The frame between is `__array_function__`.
        is_count = caller is not None and caller.f_globals.get("__name__") == "dask.array.backends"
        return total.todense() if is_count else total

    return sum_for_dask


def tokenize(array: SparseArray) -> object:
    """What Dask hashes."""
    contents = ("sparsa", array.shape, array.format, repr(array.fill_value), array.disassemble())
    return require("dask.base").normalize_token(contents)

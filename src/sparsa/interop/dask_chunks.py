"""Makes `SparseArray` a chunk type of `dask.array`. The rest goes through NumPy's protocols."""

from typing import Any

import numpy as np
from dask.array.chunk_types import register_chunk_type
from dask.array.dispatch import nannumel_lookup
from dask.sizeof import sizeof

from sparsa.array.api import SparseArray


def _count_numbers(chunk: SparseArray, **options: Any) -> Any:
    """Dask divides by this count, so it must not be sparse with a fill value of its own."""
    count = np.sum(~np.isnan(chunk), **options)  # pyright: ignore
    return count.todense() if isinstance(count, SparseArray) else count


register_chunk_type(SparseArray)
nannumel_lookup.register(SparseArray, _count_numbers)
# Workers spill to disk by this size.
sizeof.register(SparseArray, lambda chunk: chunk.nbytes)

"""Prints blocks of numbers with Arrow's CSV code, which is exact and releases the GIL."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyarrow import csv


def _to_arrow(numbers: np.ndarray) -> pa.Array:
    """Arrow's own conversion imports pandas where it is installed, which takes longer than most files."""
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])


def format_lines(columns: Sequence[np.ndarray]) -> pa.Buffer:
    """Each real number gets the fewest digits that read back as the same number."""
    batch = pa.RecordBatch.from_arrays(list(map(_to_arrow, columns)), [str(number) for number in range(len(columns))])
    sink = pa.BufferOutputStream()
    csv.write_csv(batch, sink, csv.WriteOptions(include_header=False, delimiter=" ", batch_size=8192))
    return sink.getvalue()

"""What a pickled array holds, and how it is loaded."""

from typing import Any

import numpy as np

from sparsa.array.construction.assembling import checked_shape, from_buffers, index_view
from sparsa.array.construction.validation import index_array
from sparsa.array.ownership import Loan, bases, read_only
from sparsa.array.sparse_array import SparseArray, with_fill
from sparsa.errors import FormatError
from sparsa.formats.layout import layout_of
from sparsa.formats.names import format_name, resolve_format

VERSION = 1
"""Of the state: the format with its index widths, the shape, the fill value, and the buffers in MLIR's order."""


def reduce(array: SparseArray) -> tuple[object, ...]:
    """How to pickle an array. The buffers are read-only, since pickle may hand them to the caller out of band."""
    buffers = map(read_only, array._buffers)
    return unpickle, (VERSION, format_name(array._encoding), array.shape, array.fill_value or 0, *buffers)


def unpickle(version: int, *state: Any) -> SparseArray:
    """Makes the array that a pickle holds. Pickles name this function; load them with `pickle.load`."""
    if version != VERSION:
        raise FormatError(
            f"the pickled array has version {version}, and this Sparsa reads up to version {VERSION}; upgrade Sparsa"
        )
    format, shape, fill, *levels, values = state
    shape = checked_shape(shape)
    # An array of 0 dimensions has no levels, and a map without levels does not parse.
    encoding = resolve_format(format if shape else "dense", len(shape))
    indices = [
        index_view(index_array(level, "a pickle's indices"), field, shape)
        for level, field in zip(levels, layout_of(encoding).fields)
    ]
    array = from_buffers(encoding, shape, indices, np.asarray(values))
    array = Loan(array, [buffer for buffer in (*levels, values) if _is_out_of_band(buffer)]).kept()
    return with_fill(array, fill) if fill else array


unpickle.__module__ = "sparsa"


def _is_out_of_band(buffer: np.ndarray) -> bool:
    """What comes in the stream is a new ndarray, or lies in a `bytes`."""
    *_, owner = bases(buffer)
    return owner is not buffer and type(owner) is not bytes

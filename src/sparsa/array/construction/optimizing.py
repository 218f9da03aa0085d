"""`optimize`: the same array in the layout that multiplies fastest."""

from sparsa.array.annotations import ArrayLike
from sparsa.array.construction.creation import asarray
from sparsa.array.ops.conversion import convert
from sparsa.array.sparse_array import SparseArray
from sparsa.backend.target import host

_VECTOR_DTYPES = ("float32", "float64", "int32", "int64", "uint32", "uint64")


def optimize(array: ArrayLike) -> SparseArray:
    """The same entries, laid out for many products `array @ vector`.

    A matrix becomes slices of eight rows where that is faster and at most doubles its storage, and
    CSR otherwise. Other arrays, and matrices too wide or too tall for CSR, come back as they are.
    """
    from sparsa.planner.layouts import choose_layout

    given = asarray(array)
    if given.ndim != 2 or given._kind.is_hypersparse or given._kind.needs_64_bits or given._encoding.is_padded:
        return given
    rows = asarray(given, "csr")
    positions, coordinates, values = rows._buffers
    has_vectors = rows.dtype.name in _VECTOR_DTYPES
    layout = choose_layout(positions, coordinates, rows.shape[1], values.itemsize) if has_vectors else None
    most_bytes = host().tuning.most_layout_growth * given.nbytes
    if layout is not None and (sliced := convert(rows, layout)).nbytes <= most_bytes:
        return sliced
    return rows if rows.nbytes <= most_bytes else given

"""Sparsa: a sparse tensor compiler. Write it as if it were dense, and say how each tensor is stored."""

from sparsa.array.assembling import assemble, from_coords
from sparsa.array.contraction import einsum, matmul, sum
from sparsa.array.creation import asarray
from sparsa.array.sparse_array import SparseArray
from sparsa.errors import SparsaError
from sparsa.formats.names import bsr
from sparsa.runtime.threads import get_num_threads, set_num_threads

__version__ = "0.1.0"

__all__ = [
    "SparsaError",
    "SparseArray",
    "asarray",
    "assemble",
    "bsr",
    "einsum",
    "from_coords",
    "get_num_threads",
    "matmul",
    "set_num_threads",
    "sum",
]

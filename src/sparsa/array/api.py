"""The array functions of the top-level namespace."""

from sparsa.array.assembling import assemble, from_coords
from sparsa.array.contraction import einsum, matmul, sum
from sparsa.array.creation import asarray
from sparsa.array.sparse_array import SparseArray

__all__ = ["SparseArray", "asarray", "assemble", "einsum", "from_coords", "matmul", "sum"]

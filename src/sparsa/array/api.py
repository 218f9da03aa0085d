"""The array functions of the top-level namespace."""

# ruff: noqa: F403
from sparsa.array import (
    creation,
    diagonals,
    elementwise,
    entries,
    indexing,
    joining,
    manipulation,
    norms,
    products,
    reductions,
    scans,
    shaping,
)
from sparsa.array.assembling import assemble, from_coords
from sparsa.array.creation import *
from sparsa.array.diagonals import *
from sparsa.array.elementwise import *
from sparsa.array.entries import *
from sparsa.array.indexing import *
from sparsa.array.jit import jit
from sparsa.array.joining import *
from sparsa.array.manipulation import *
from sparsa.array.norms import *
from sparsa.array.optimizing import optimize
from sparsa.array.products import *
from sparsa.array.reductions import *
from sparsa.array.scans import *
from sparsa.array.semirings import Semiring
from sparsa.array.shaping import *
from sparsa.array.sparse_array import SparseArray

__all__ = ["Semiring", "SparseArray", "assemble", "from_coords", "jit", "optimize"]
__all__ += creation.__all__
__all__ += diagonals.__all__
__all__ += elementwise.__all__
__all__ += entries.__all__
__all__ += indexing.__all__
__all__ += joining.__all__
__all__ += manipulation.__all__
__all__ += norms.__all__
__all__ += products.__all__
__all__ += reductions.__all__
__all__ += scans.__all__
__all__ += shaping.__all__

"""What the top-level namespace takes from this package."""

from sparsa.array.assembling import assemble as assemble
from sparsa.array.assembling import from_coords as from_coords
from sparsa.array.functions import *  # noqa: F403
from sparsa.array.jit import jit as jit
from sparsa.array.optimizing import optimize as optimize
from sparsa.array.pickling import unpickle as unpickle
from sparsa.array.semirings import Semiring as Semiring
from sparsa.array.sparse_array import SparseArray as SparseArray

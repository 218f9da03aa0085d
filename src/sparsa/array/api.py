"""What the top-level namespace takes from this package."""

from sparsa.array.construction.assembling import assemble as assemble
from sparsa.array.construction.assembling import from_coords as from_coords
from sparsa.array.construction.optimizing import optimize as optimize
from sparsa.array.functions import *  # noqa: F403
from sparsa.array.jit import jit as jit
from sparsa.array.pickling import unpickle as unpickle
from sparsa.array.semirings import Semiring as Semiring
from sparsa.array.sparse_array import SparseArray as SparseArray

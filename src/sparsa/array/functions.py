"""The functions of arrays. Where NumPy has one of the same name, it hands sparse arrays to ours."""

# ruff: noqa: F403
from sparsa.array.construction.creation import *
from sparsa.array.construction.generators import *
from sparsa.array.ops.diagonals import *
from sparsa.array.ops.elementwise import *
from sparsa.array.ops.entries import *
from sparsa.array.ops.indexing import *
from sparsa.array.ops.joining import *
from sparsa.array.ops.manipulation import *
from sparsa.array.ops.norms import *
from sparsa.array.ops.products import *
from sparsa.array.ops.reductions import *
from sparsa.array.ops.scans import *
from sparsa.array.ops.shaping import *

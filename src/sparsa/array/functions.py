"""The functions of arrays. Where NumPy has one of the same name, it hands sparse arrays to ours."""

# ruff: noqa: F403
from sparsa.array.creation import *
from sparsa.array.diagonals import *
from sparsa.array.elementwise import *
from sparsa.array.entries import *
from sparsa.array.generators import *
from sparsa.array.indexing import *
from sparsa.array.joining import *
from sparsa.array.manipulation import *
from sparsa.array.norms import *
from sparsa.array.products import *
from sparsa.array.reductions import *
from sparsa.array.scans import *
from sparsa.array.shaping import *

"""Arrays in files: Matrix Market, FROSTT, the `.npz` of SciPy and of pydata/sparse, and `.npy`."""

from sparsa.io.errors import FileFormatError
from sparsa.io.files import read, write

__all__ = ["FileFormatError", "read", "write"]

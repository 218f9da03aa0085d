"""The arrays in the stored files, which each folder's version of Sparsa wrote.

`python stored_cases.py FOLDER` writes them with the installed version. Files that exist are never written again.
"""

import pickle
import sys
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np

import sparsa as sa


class Case(NamedTuple):
    shape: tuple[int, ...]
    format: str
    dtype: object
    entries: dict[tuple[int, ...], complex]
    fill: complex = 0
    suffixes: tuple[str, ...] = ()
    """Of the files beside the pickles."""

    def array(self):
        values = np.array(list(self.entries.values()), self.dtype)
        if not self.shape:
            return sa.asarray(values[0])
        coords = np.array(list(self.entries), np.int64).reshape(-1, len(self.shape)).T
        return sa.from_coords(coords, values, self.shape, self.format, fill_value=self.fill)


MATRIX = {(0, 1): 1, (0, 4): 2, (2, 0): 3, (3, 3): 100}
CUBE = {(0, 1, 2): 1.5, (1, 0, 0): -2, (1, 2, 3): 0.25}
VAST = {(1, 5): 1.5, (1, 2**31 + 7): 2, (2, 2**32 - 2): 3}
ALL = (".npz", ".mtx", ".tns")
CASES = {
    "csr": Case((4, 5), "csr", "f8", MATRIX, suffixes=(*ALL, ".mtx.gz")),
    "csc": Case((4, 5), "csc", "f4", MATRIX, suffixes=ALL),
    "coo": Case((4, 5), "coo", "c16", {(0, 1): 1 - 2j, (3, 3): 0.5j}, suffixes=ALL),
    "dcsr": Case((4, 5), "dcsr", "i1", MATRIX, suffixes=ALL),
    "bool": Case((4, 5), "dcsc", "?", dict.fromkeys(MATRIX, True), suffixes=(".npz", ".mtx")),
    "blocks": Case((4, 6), "bsr(2, 3)", "u8", {**MATRIX, (1, 1): 2**64 - 3}, suffixes=(".npz", ".mtx")),
    "ragged": Case((4, 5), "bsr(3, 2)", "f2", MATRIX, suffixes=(".npz",)),
    "narrow": Case((4, 5), "(i, j) -> (i : dense, j : compressed), posWidth = 8, crdWidth = 16", "u2", MATRIX),
    "ell": Case((4, 5), "(i, j) -> (i : dense, j : ell[4])", "f8", MATRIX),
    "batch": Case((4, 5), "(i, j) -> (i : batch, j : compressed)", "i4", MATRIX),
    "loose": Case((4, 5), "(i, j) -> (i : dense, j : loose_compressed)", ml_dtypes.bfloat16, MATRIX),
    "structured": Case((4, 8), "2:4", "f4", MATRIX),
    "nan_fill": Case((4, 5), "csr", "f8", MATRIX, np.nan, (".npz",)),
    "int_fill": Case((4, 5), "coo", "i8", MATRIX, -7, (".npz",)),
    "empty": Case((0, 3), "csr", "f8", {}, suffixes=ALL),
    "vector": Case((6,), "csf", "c8", {(1,): 2j, (5,): 1}, suffixes=(".npz", ".tns")),
    "cube": Case((2, 3, 4), "csf", "f4", CUBE, suffixes=(".npz", ".tns")),
    "scalar": Case((), "dense", "f4", {(): 2.5}),
    "wide": Case((3, 2**40), "csr", "f8", VAST, suffixes=ALL),
    "unsigned": Case((3, 2**32 - 1), "(i, j) -> (i : dense, j : compressed), crdWidth = 32", "f8", VAST),
}
PICKLES = {".2.pickle": 2, ".5.pickle": 5}


def write_all(folder):
    for name, case in CASES.items():
        for suffix in (*PICKLES, *case.suffixes):
            path = folder / f"{name}{suffix}"
            if path.exists():
                continue
            if suffix in PICKLES:
                path.write_bytes(pickle.dumps(case.array(), PICKLES[suffix]))
            else:
                sa.write(path, case.array())


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))

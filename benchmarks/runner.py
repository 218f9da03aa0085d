"""Times one library on the kernels of the race, and prints the cells as JSON."""

import importlib
import json
import re
import sys

import numpy as np
import scipy.sparse as sp

from benchmarks import matrices
from benchmarks.timing import fingerprint, seconds


def byte_count(array):
    if sp.issparse(array):
        return array.data.nbytes + array.indices.nbytes + array.indptr.nbytes
    return np.asarray(array).nbytes


def bytes_moved(name, case, result):
    """Each operand read once and the result written once."""
    A, kind = case.A, name.split()[0]
    if kind == "row":
        return A.data.nbytes + A.indptr.nbytes + result.nbytes
    if kind == "sddmm":
        return byte_count(A) + A.data.nbytes + sum(A.shape) * matrices.SDDMM_WIDTH * case.dtype.itemsize
    other = byte_count(A) if kind in ("spgemm", "add", "multiply") else 0
    dense = (
        result.nbytes * (case.rows / case.columns) ** (1 if "transposed" in name else -1)
        if kind in ("spmv", "spmm")
        else 0
    )
    return byte_count(A) + other + dense + byte_count(result)


def main(library, settings):
    peer, cells = importlib.import_module(f"benchmarks.peers.{library}"), []
    for matrix in settings["matrices"]:
        case = matrices.Case(
            matrices.load(matrix, settings["data"], settings["scratch"]), settings["dtype"], settings["index"]
        )
        for name, call in peer.kernels(case):
            if re.search(settings["kernels"], name):
                result = peer.read(call())
                is_unsorted = sp.issparse(result) and "unsorted" not in name and not result.has_sorted_indices
                check = None if is_unsorted else fingerprint(result)
                moved = bytes_moved(name, case, result) if library == "sparsa" else 0
                del result
                cells.append([matrix, name, seconds(call, settings["budget"]), check, moved])
    json.dump(cells, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))

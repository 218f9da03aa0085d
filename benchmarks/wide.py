"""Times the public operations beside SciPy (pydata/sparse at three dimensions), worst ratio first."""

import json
import pickle
import re
import sys
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import click
import numpy as np
import scipy.io
import scipy.sparse as sp

from benchmarks.latency import peak_bytes
from benchmarks.timing import geometric_mean, in_process, seconds, table

FORMATS = ("csr", "csc", "coo", "csf")
SIZES = {"1e2": (10**2, 20), "1e5": (10**5, 10**4), "1e7": (10**7, 10**6), "hypersparse": (10**5, 10**12)}
"""Entries, and the extent of a matrix."""

# For each operation: how Sparsa and pydata/sparse spell it, and how SciPy does if that differs. `xp` is the library.
OPERATIONS = {
    "A + B": None,
    "A * B": None,
    "A * 2.0": None,
    "-A": None,
    "abs(A)": None,
    "A ** 2": None,
    "A > 0.5": None,
    "np.log1p(A)": "A.log1p()",
    "np.maximum(A, B)": "A.maximum(B)",
    "A.astype(np.float32)": None,
    "A * v": None,
    "A @ v": None,
    "A @ X": None,
    "A @ B": "in_order(A @ B)",
    "A.sum()": None,
    "A.sum(axis=0)": None,
    "A.sum(axis=-1)": None,
    "A.mean(axis=0)": None,
    "A.max(axis=-1)": None,
    "A.min()": None,
    "A.argmax(axis=-1)": None,
    "A.T": None,
    "A.reshape((A.shape[0] // 2, -1))": None,
    "A.diagonal()": None,
    "A.nonzero()": None,
    "A[3]": None,
    "A[3, 4]": None,
    "A[2 : n // 2]": None,
    "A[:, 2 : n // 2]": None,
    "A[::2]": None,
    "A[picks]": None,
    "A[:, picks]": None,
    "xp.concatenate([A, B])": "sp.vstack([A, B])",
    "xp.concatenate([A, B], axis=1)": "sp.hstack([A, B])",
    "xp.tril(A)": None,
    "xp.kron(A, small)": None,
    "A.copy()": None,
    "pickle.loads(pickle.dumps(A))": None,
    "A.asformat('coo' if format != 'coo' else 'csr')": None,
    "build()": None,
    "A.to_scipy()": "A.copy()",
    "xp.asarray(S)": "(T := type(S)(S), T.check_format() if format != 'coo' else 0)",
    "xp.write(path, A)": "scipy.io.mmwrite(path, A)",
}
MATRICES_ONLY = ("A @ B", "diagonal", "tril", "kron", "scipy", "asarray", "write", "asformat")
DENSE_ALONG_AN_EXTENT = (" v", "X", "axis=0", "axis=-1", "diagonal", "reshape", "asformat", "[picks", "::2", "A @ B")


def in_order(product):
    if product.format != "coo":
        product.sort_indices()
    return product


def namespace(library, format, size, folder):
    entries, n = SIZES[size]
    shape = (n, n) if format != "csf" else (n := min(n, 2 * round(n**0.5 * 2), 10**6),) * 3
    rng = np.random.default_rng(0)
    index = np.int32 if n < 2**31 else np.int64
    triplets = [(tuple(rng.integers(0, n, (len(shape), entries), index)), rng.random(entries)) for _ in range(2)]
    if library == "sparsa":
        import sparsa as xp

        def build(number=0):
            return xp.from_coords(*triplets[number], shape=shape, format=format)
    elif format == "csf":
        import sparse as xp

        def build(number=0):
            return xp.COO(np.array(triplets[number][0]), triplets[number][1], shape)
    else:
        xp = sp

        def build(number=0):
            matrix = sp.coo_array(triplets[number][::-1], shape).asformat(format)
            matrix.sum_duplicates()
            return matrix

    names = SimpleNamespace(A=build(), B=build(1), n=n, xp=xp, build=build, format=format, path=Path(folder, "A.mtx"))
    names.picks = rng.integers(0, n, min(n, entries) // 10)
    if size != "hypersparse":
        names.v, names.X = rng.random(n), rng.random((n, 8))
    if format != "csf":
        names.S = names.A.to_scipy() if library == "sparsa" else names.A
        names.small = xp.asarray(np.eye(2)) if library == "sparsa" else sp.eye_array(2, format="csr")
    return vars(names) | {"np": np, "sp": sp, "scipy": scipy, "pickle": pickle, "in_order": in_order}


def applies(text, format, size):
    is_too_large = size == "hypersparse" and any(part in text for part in DENSE_ALONG_AN_EXTENT)
    is_too_slow = size == "1e7" and text == "A @ B"
    return not (is_too_large or is_too_slow or (format == "csf" and any(part in text for part in MATRICES_ONLY)))


def time_library(library, format, size, chosen):
    cells = {}
    with tempfile.TemporaryDirectory() as folder:
        names = namespace(library, format, size, folder)
        for text, for_scipy in OPERATIONS.items():
            if re.search(chosen, text) and applies(text, format, size):
                source = for_scipy if library == "peer" and format != "csf" and for_scipy else text
                call = partial(eval, compile(source, text, "eval"), names)
                try:
                    call()
                except (AttributeError, NotImplementedError, TypeError, ValueError, MemoryError):
                    if library == "sparsa":
                        raise
                    continue
                cells[text] = seconds(call, 0.02), peak_bytes(call)[0] if size == "1e7" else 0
    return cells


@click.command(help=__doc__)
@click.option("--sizes", default=",".join(SIZES), show_default=True)
@click.option("--formats", default=",".join(FORMATS), show_default=True)
@click.option("--operations", default="", help="A regular expression over their text.")
@click.option("--request", hidden=True)
def main(sizes, formats, operations, request):
    if request:
        json.dump(time_library(*json.loads(request)), sys.stdout)
        return
    cells, summary = [], []
    for size in sizes.split(","):
        summary.append([size])
        for format in formats.split(","):
            ratios = []
            if size != "hypersparse" or format in ("coo", "csf"):
                requests = (json.dumps([library, format, size, operations]) for library in ("sparsa", "peer"))
                ours, theirs = (in_process("benchmarks.wide", "--request", request) for request in requests)
                for text in ours.keys() & theirs.keys():
                    ratios.append(theirs[text][0] / ours[text][0])
                    cells.append((ratios[-1], text, format, size, ours[text], theirs[text]))
            behind = sum(ratio < (0.5 if size == "1e2" else 1) for ratio in ratios)
            summary[-1].append(f"{geometric_mean(ratios):.1f}x, {behind} of {len(ratios)} behind" if ratios else "")
    print(table(["Entries", *formats.split(",")], summary))
    rows = [
        [f"{ratio:.2f}x", f"`{text}`", format, size, f"{ours[0] * 1e6:.0f}", f"{ours[1] >> 20} / {theirs[1] >> 20}"]
        for ratio, text, format, size, ours, theirs in sorted(cells)
    ]
    print(table(["Ratio", "Operation", "Format", "Entries", "µs", "Peak MiB at 1e7, ours / theirs"], rows))


if __name__ == "__main__":
    main()

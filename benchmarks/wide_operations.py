"""The operations that `benchmarks.wide` times, as Python text, and the names that the text uses."""

import contextlib
import io
import pickle
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.io
import scipy.sparse as sp
import scipy.sparse.linalg

import sparsa as sa
from sparsa import cli

FORMATS = ("csr", "csc", "coo", "csf")
SIZES = {"1e2": (10**2, 20), "1e5": (10**5, 10**4), "1e7": (10**7, 10**6), "hypersparse": (10**5, 10**12)}
"""Entries, and the extent of a matrix. CSF holds a cube, with about four cells of a face for each entry."""

SAME = "same"


class Operation(NamedTuple):
    """`xp` is the library. A peer's spelling is None if it lacks the operation."""

    text: str
    scipy: str | None = SAME
    pydata: str | None = SAME
    is_for_matrices: bool = False
    spans_an_extent: bool = False
    """An operand or the result is as long as a dimension, so no hypersparse shape can take part."""


def _each(*rows, **traits):
    return [Operation(*((row,) if isinstance(row, str) else row), **traits) for row in rows]


OPERATIONS = [
    *_each(
        "build()",
        ("xp.random(A.shape, nnz=entries, format=format)", "sp.random_array(A.shape, density=share, format=format)",
         "xp.random(A.shape, nnz=entries)"),
        ("xp.zeros_like(A)", "type(A)(A.shape)"),
        "A.copy()",
        "pickle.loads(pickle.dumps(A))",
        ("xp.assemble(levels, A.values, shape=A.shape, format=format)", "checked(A)", None),
        ("A.asformat('coo')", "A.tocoo()", None),
        "A + B", "A * B", "A * 2.0", "-A", "abs(A)", "A ** 2", "A > 0.5", "A != B", "A.astype(np.float32)",
        ("np.log1p(A)", "A.log1p()"),
        ("np.sin(A)", "A.sin()"),
        ("np.sqrt(A)", "A.sqrt()"),
        ("np.maximum(A, B)", "A.maximum(B)"),
        ("np.round(A, 2)", "round(A, 2)"),
        ("np.exp(A)", None),
        ("np.where(A > 0.5, A, B)", None),
        ("np.clip(A, 0, 0.5)", "A.minimum(0.5).maximum(0)"),
        ("np.nan_to_num(A)", "A._with_data(np.nan_to_num(A.data), copy=False)", None),
        ("np.isclose(A, B)", None, "xp.elemwise(np.isclose, A, B)"),
        ("A.prune(0.5)", "pruned(A)", "xp.COO(A.coords, A.data * (abs(A.data) > 0.5), A.shape, False, True, True)"),
        ("A.stored.map(np.sqrt)", "A.sqrt()", "np.sqrt(A)"),
        "A.sum()", "A.min()", "A.nonzero()",
        ("A.var()", None),
        ("A.any()", None),
        ("np.count_nonzero(A)", "A.count_nonzero()", "np.count_nonzero(A.data)"),
        ("np.linalg.norm(A)", "sp.linalg.norm(A)", "np.linalg.norm(A.data)"),
        "A.sum(axis=0)", "A.sum(axis=-1)", "A.mean(axis=0)", "A.max(axis=0)", "A.max(axis=-1)",
        ("A.argmax(axis=-1)", SAME, None),
        ("A.var(axis=0)", None),
        ("A.prod(axis=-1)", None),
        ("np.nansum(A, axis=0)", None),
        ("A.stored.max(axis=-1)", "A.max(axis=-1, explicit=True)", None),
        ("A.stored.softmax(axis=-1)", None, None),
        ("A.stored.topk(2, axis=-1)", None, None),
        ("A.diagonal()", SAME, "xp.diagonal(A)"),
        "A.T", "A[3]", "A[3, 4]", "A[..., 3]", "A[2 : n // 2]", "A[:, 2 : n // 2]", "A[::2]", "A[::-1]",
        "A[picks]",
        ("A[:, picks]", SAME, None),
        "A[points]",
        ("A.at[points].set(1.0)", "assigned(A, points)", None),
        ("A[None]", None),
        ("xp.concatenate([A, B])", "sp.vstack([A, B])"),
        ("xp.concatenate([A, B], axis=1)", "sp.hstack([A, B])"),
        ("xp.stack([A, B])", None),
        ("xp.broadcast_to(A, (2, *A.shape))", None),
        ("np.roll(A, 5, axis=0)", None),
        ("np.pad(A, 2)", None),
        ("np.tile(A, 2)", "sp.hstack([A, A])", "xp.concatenate([A, A], axis=-1)"),
        ("np.repeat(A, 2, axis=0)", None, "xp.repeat(A, 2, axis=0)"),
        ("np.diff(A, axis=0)", "A[1:] - A[:-1]", "A[1:] - A[:-1]"),
        "xp.tril(A)",
        "xp.kron(A, small)",
    ),
    *_each(
        "A * v", "A @ v", "A @ X",
        ("v @ A", SAME, "xp.tensordot(v, A, (0, 1))"),
        ("(A + 1) @ v", "A @ v + v.sum()", "A @ v + v.sum()"),
        ("xp.einsum('i...,i->...', A, v)", "v @ A", "xp.tensordot(v, A, (0, 0))"),
        "A.reshape((n // 2, -1))",
        ("A.ravel()", "A.reshape(-1)", "A.flatten()"),
        "A[v > 0.5]",
        spans_an_extent=True,
    ),
    *_each(
        ("A @ B", "in_order(A @ B)"),
        "A.trace()",
        "xp.find(A)",
        ("xp.block_diag([A, B], format)", SAME, None),
        ("xp.block([[A, None], [B, A]])", "sp.block_array([[A, None], [B, A]])", None),
        ("A.to_scipy()", "A.copy()"),
        ("xp.asarray(S)", "checked(S)"),
        is_for_matrices=True,
    ),
    *_each(
        "A.asformat('csr')",
        "A.asformat('csc')",
        ("A.asformat('bsr(2, 2)')", "in_order(A.tobsr((2, 2)))"),
        ("xp.eye(entries, format=format)", "sp.eye_array(entries, format=format)"),
        ("xp.diags([v, v[1:]], [0, 1], format=format)", "sp.diags_array([v, v[1:]], offsets=[0, 1], format=format)"),
        ("xp.asarray(D, format)", "type(A)(D)"),
        ("E.todense()", "E.toarray()"),
        ("np.cumsum(E, axis=0)", "E.toarray().cumsum(axis=0)"),
        ("xp.optimize(A)", None, None),
        ("xp.matmul(v, A, semiring='min_plus')", None, None),
        is_for_matrices=True,
        spans_an_extent=True,
    ),
]  # fmt: skip

ON_FILES = [
    Operation("xp.write(new_mtx, A)", "scipy.io.mmwrite(new_mtx, A)"),
    Operation("xp.read(mtx())", "scipy.io.mmread(mtx(), spmatrix=False).tocsr()"),
    Operation("xp.write(new_npz, A)", "sp.save_npz(new_npz, A, compressed=False)"),
    Operation("xp.read(npz())", "checked(sp.load_npz(npz()))"),
    Operation(
        "command('convert', mtx(), new_npz)",
        "sp.save_npz(new_npz, scipy.io.mmread(mtx(), spmatrix=False).tocsr(), False)",
    ),
    Operation("command('einsum', 'ij->i', npz(), '-o', new_npy)", "np.save(new_npy, sp.load_npz(npz()).sum(axis=1))"),
    Operation("command('info', npz())", None, None),
]
"""For CSR alone. The other commands take programs, not arrays; `benchmarks.latency` times them."""


def in_order(matrix):
    if matrix.format != "coo":
        matrix.sort_indices()
    return matrix


def checked(matrix):
    """What Sparsa does with buffers from outside: it checks their bounds, and finds out whether they are sorted."""
    if matrix.format == "coo":
        return sp.coo_array((matrix.data, matrix.coords), matrix.shape)
    matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
    matrix.check_format()
    return matrix, matrix.has_canonical_format


def pruned(matrix):
    matrix = matrix.copy()
    matrix.data *= abs(matrix.data) > 0.5
    matrix.eliminate_zeros()
    return matrix


def assigned(matrix, points):
    matrix = matrix.copy()
    matrix[points] = 1.0
    return matrix


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        cli.main(list(map(str, arguments)), standalone_mode=False)


class Case:
    """The operands of one format and size. Each library's names are made on first use, over the same buffers."""

    def __init__(self, format, entries, extent, folder):
        self.format, self.entries, self.folder = format, entries, Path(folder)
        self.is_hypersparse = extent > 2**31
        n = extent if format != "csf" else 10**6 if self.is_hypersparse else 2 * round(entries**0.5)
        self.shape, self.rng = (n,) * (3 if format == "csf" else 2), np.random.default_rng(0)
        self.triplets = [(self._places(entries), self.rng.random(entries)) for _ in range(2)]

    def _places(self, count):
        n = self.shape[0]
        return tuple(self.rng.integers(0, n, (len(self.shape), count), np.int32 if n < 2**31 else np.int64))

    def _file(self, name):
        if not (path := self.folder / f"{self.entries}{name}").exists():
            sa.write(path, self.sparsa["A"])
        return path

    @cached_property
    def common(self):
        n = self.shape[0]
        names = {"n": n, "format": self.format, "entries": self.entries, "share": self.entries / n ** len(self.shape)}
        names |= {"picks": self._places(min(n, self.entries) // 10)[0], "points": self._places(self.entries // 100)}
        names |= {f"new_{suffix}": self.folder / f"new.{suffix}" for suffix in ("mtx", "npz", "npy")}
        names |= {"mtx": lambda: self._file(".mtx"), "npz": lambda: self._file(".npz")}
        if not self.is_hypersparse:
            names |= {"v": self.rng.random(n), "X": self.rng.random((n, 8))}
        if not self.is_hypersparse and self.format != "csf":
            # A dense matrix of as many cells as the others have entries, a tenth of them nonzero.
            side = int(self.entries**0.5)
            names["D"] = np.maximum(self.rng.random((side, side)) - 0.9, 0)
        modules = {"np": np, "sp": sp, "scipy": scipy, "pickle": pickle}
        return names | modules | {x.__name__: x for x in (in_order, checked, pruned, assigned, command)}

    @cached_property
    def sparsa(self):
        def build(number=0):
            return sa.from_coords(*self.triplets[number], shape=self.shape, format=self.format)

        A, small = build(), np.eye(2) if self.format != "csf" else np.eye(2)[None]
        names = {"xp": sa, "build": build, "A": A, "B": build(1), "small": sa.asarray(small, self.format)}
        names |= {"levels": A.disassemble()[0], "S": A.to_scipy() if A.ndim == 2 else None}
        return self.common | names | ({"E": sa.asarray(self.common["D"], self.format)} if "D" in self.common else {})

    def _converted(self, convert):
        return self.common | {x: convert(self.sparsa[x]) for x in ("A", "B", "small", "E") if x in self.sparsa}

    @cached_property
    def scipy(self):
        def build():
            matrix = sp.coo_array(self.triplets[0][::-1], self.shape).asformat(self.format)
            matrix.sum_duplicates()
            return matrix

        def convert(array):
            matrix = array.to_scipy()
            matrix.has_canonical_format = True
            return matrix

        return self._converted(convert) | {"xp": sp, "build": build, "S": self.sparsa["S"]}

    @cached_property
    def pydata(self):
        import sparse

        def build():
            return sparse.COO(np.array(self.triplets[0][0]), self.triplets[0][1], self.shape)

        def convert(array):
            (_, *coords), values = array.asformat("coo").disassemble()
            return sparse.COO(np.array(coords, np.intp), values, array.shape, has_duplicates=False, sorted=True)

        return self._converted(convert) | {"xp": sparse, "build": build}

"""Races tensor kernels and further einsums against MLIR 22, through `sa.einsum` and as the same MLIR text."""

import json
import math
import sys
from pathlib import Path

import click
import numpy as np

import sparsa as sa
from benchmarks import matrices, mlir_kernels
from benchmarks.timing import fingerprint, geometric_mean, in_process, seconds, table

RANK = 32
CONVOLUTION = [["i + k", "j + l"], ["k", "l"], ["i", "j"]]

# For each kernel: its subscripts, and the levels of each operand and of the result.
TENSOR_KERNELS = {
    "MTTKRP, mode 0": ("ijk,jr,kr->ir", ["ccc", None, None, None]),
    "MTTKRP, mode 1": ("ijk,ir,kr->jr", ["ccc", None, None, None]),
    "MTTKRP, mode 2": ("ijk,ir,jr->kr", ["ccc", None, None, None]),
    "Tensor times vector": ("ijk,k->ij", ["ccc", None, "cc"]),
    "Tensor times matrix": ("ijk,kr->ijr", ["ccc", None, "ccd"]),
    "`ijk,i,j,k->`": ("ijk,i,j,k->", ["ccc", None, None, None, None]),
}
MATRIX_KERNELS = {
    "Sparse convolution": (CONVOLUTION, ["dc", None, None]),
    "`i,ij,j->`": ("i,ij,j->", [None, "dc", None, None]),
    "`ij,ij->i`": ("ij,ij->i", ["dc", "dc", None]),
    "`ij,i,j->ij`": ("ij,i,j->ij", ["dc", None, None, "dc"]),
    "`ij,ir,jr->i`": ("ij,ir,jr->i", ["dc", None, None, None]),
}


def sparse_operands(data):
    rng = np.random.default_rng(0)
    shape = (5000, 200, 3000)
    tensors = [sa.from_coords((np.array(shape)[:, None] * rng.random((3, 10**6)) ** 2).astype("i4"), 1.0, shape, "csf")]
    tensors += [sa.read(path).astype(float) for path in sorted(Path(data).glob("tensors/[fu]*.tns.gz"))]
    return tensors, [sa.asarray(x.tocsr()) for x in (matrices.uniform(3000, 30), matrices.uniform(1000, 100))]


def format_of(levels):
    names = "ijk"[: len(levels)]
    kinds = ", ".join(f"{x} : {'dense' if kind == 'd' else 'compressed'}" for x, kind in zip(names, levels))
    return f"({', '.join(names)}) -> ({kinds})"


def calls(library, subscripts, levels, sparse):
    rng, is_einsum = np.random.default_rng(1), isinstance(subscripts, str)
    *terms, result = subscripts.replace("->", ",").split(",") if is_einsum else subscripts
    extents = dict(zip(next(term for term, kinds in zip(terms, levels) if kinds), sparse.shape), r=RANK)
    if not is_einsum:
        extents = {"k": 3, "l": 3, "i": sparse.shape[0] - 2, "j": sparse.shape[1] - 2}
    operands = [sparse if kinds else rng.random([extents[x] for x in term]) for term, kinds in zip(terms, levels)]
    operands = [sa.asarray(x, copy=True) if x is sparse else x for x in operands]
    shape = tuple(extents[x] for x in result)
    if library == "einsum":
        format = levels[-1] and format_of(levels[-1])
        return [lambda: sa.einsum(subscripts, *operands, format=format)] if is_einsum else []
    if library == "text":
        kernel = sa.compile(mlir_kernels.kernel_text(subscripts, levels, zeroes=True)).kernel
        return [lambda: kernel(*operands, *([] if levels[-1] else [np.empty(shape)]))]
    raw = [x if isinstance(x, np.ndarray) else (x.shape, [*(y := x.disassemble())[0], y[1]]) for x in operands]
    return list(mlir_kernels.calls(subscripts, levels, raw, shape, "float64", "int32"))


def checksum(result):
    if isinstance(result, mlir_kernels.SparseResult):
        return float(result.shape_and_buffers()[1][-1].sum())
    return float(result.sum()) if isinstance(result, sa.SparseArray) else fingerprint(np.asarray(result))


def time_library(library, data):
    cells = {}
    for kernels, operands in zip((TENSOR_KERNELS, MATRIX_KERNELS), sparse_operands(data)):
        for name, (subscripts, levels) in kernels.items():
            found = [calls(library, subscripts, levels, sparse) for sparse in operands]
            cells[name] = [[(checksum(call()), seconds(call, 0.1)) for call in each] for each in found]
    return cells


@click.command(help=__doc__)
@click.option("--data", default="../shared/data")
@click.option("--library", hidden=True)
def main(data, library):
    if library:
        json.dump(time_library(library, data), sys.stdout)
        return
    timed = {x: in_process("benchmarks.tensors", "--library", x, "--data", data) for x in ("mlir", "einsum", "text")}
    rows = []
    for name, theirs in timed["mlir"].items():
        rows.append([name])
        for ours in (timed["einsum"][name], timed["text"][name]):
            pairs = [(mine[0], other) for mine, other in zip(ours, theirs) if mine]
            assert all(math.isclose(mine[0], other[0][0], rel_tol=1e-9) for mine, other in pairs), name
            ratios = [min(duration for _, duration in other) / mine[1] for mine, other in pairs]
            rows[-1].append(f"{geometric_mean(ratios):.1f}x" if ratios else "")
    print(table(["Speed over MLIR 22", "`sa.einsum`", "`sa.compile`"], rows))


if __name__ == "__main__":
    main()

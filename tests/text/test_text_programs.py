"""A program prints the same after any passes. `kernels.expected` is MLIR 22's output; the others were worked out."""

import subprocess
import sys

import pytest
from text_support import HERE, MLIR_OPT, mlir_opt, opt

FRONT = ["--linalg-generalize-named-ops", "--linalg-fuse-elementwise-ops", "--pre-sparsification-rewrite"]
PIPELINES = {
    "kernels": [
        [],
        [*FRONT, "--sparsification"],
        [*FRONT, "--sparse-reinterpret-map", "--canonicalize", "--cse"],
        [
            *FRONT,
            "--sparse-reinterpret-map",
            "--sparsification",
            "--post-sparsification-rewrite",
            "--canonicalize",
            "--cse",
        ],
        [*FRONT, "--sparsification=vl=4 parallelization-strategy=any-storage-any-loop"],
        [
            *FRONT,
            "--empty-tensor-to-alloc-tensor",
            "--stage-sparse-ops=s2s-strategy=via-coo",
            "--sparse-tensor-codegen",
        ],
        ["--sparsifier=vl=8"],
    ],
    "loops": [[], ["--lower-affine", "--lower-sparse-iteration-to-scf", "--canonicalize", "--cse"]],
    "old_spellings": [
        [],
        ["--lower-sparse-foreach-to-scf", "--mlir-print-op-generic"],
        ["--sparse-tensor-codegen", "--sparse-storage-specifier-to-llvm"],
    ],
}


@pytest.mark.parametrize(("name", "flags"), [(name, x) for name, listed in PIPELINES.items() for x in listed], ids=str)
def test_output_is_unchanged(name, flags):
    text = opt((HERE / f"programs/{name}.mlir").read_text(), *flags)
    if MLIR_OPT:
        mlir_opt(text)
    command = [sys.executable, "-m", "sparsa", "run", "-", "--check-leaks"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, cwd=HERE.parents[1] / "src")
    assert (done.stderr, done.stdout) == ("", (HERE / f"programs/{name}.expected").read_text())

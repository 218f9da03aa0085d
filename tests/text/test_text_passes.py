"""Each `// RUN: flags | PREFIX` line of a file under passes/ is one FileCheck test."""

import re
import shlex
import subprocess
import sys

import pytest
from text_support import HERE, MLIR_OPT, invoke, mlir_opt, opt

from sparsa.mlir.parsing import parse
from sparsa.mlir.pass_registry import PASSES

RUNS = [
    pytest.param(path, flags, prefix, id=f"{path.stem}-{prefix}")
    for path in sorted((HERE / "passes").glob("*.mlir"))
    for flags, prefix in re.findall(r"// RUN: (.*) \| ([\w-]+)", path.read_text())
]
EMPTY = "func.func @f() { return }"


@pytest.mark.parametrize(("path", "flags", "prefix"), RUNS)
def test_pass(path, flags, prefix):
    output = opt(path.read_text(), *shlex.split(flags))
    command = [sys.executable, "-m", "filecheck", "--check-prefix", prefix, str(path)]
    checked = subprocess.run(command, input=output, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr + output
    if "--emit" not in flags:
        parse(output)
        if MLIR_OPT and "bufferization.escape" not in output:
            mlir_opt(output)


@pytest.mark.parametrize("name", PASSES)
def test_each_pass_runs_alone(name):
    assert "func.func @f" in opt(EMPTY, f"--{name}")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--sparsifyer", "did you mean --sparsifier?"),
        ("--sparsification=colour=red", "the valid options are: parallelization-strategy, vl"),
        ("--sparsification=parallelization-strategy=7", "none (0), dense-outer-loop (1)"),
        ("--sparse-assembler=direct=1", "the valid options are: direct-out"),
        ("--sparse-reinterpret-map=scope=some", "all, only-generic, except-generic"),
        ("--pass-pipeline=builtin.module(cse", "expected ')'"),
        ("--sparse-gpu-codegen", "CPUs only"),
    ],
)
def test_a_bad_flag_lists_what_is_valid(flag, message):
    result = invoke("opt", flag, text=EMPTY)
    assert result.exit_code == 1 and message in result.stderr


def test_an_escaping_allocation_needs_permission():
    text = "!T = tensor<4xf32> func.func @f() -> !T {\n%0 = bufferization.alloc_tensor() : !T return %0 : !T }"
    result = invoke("opt", "--tensor-copy-insertion=bufferize-function-boundaries", text=text)
    assert result.exit_code == 1 and ":2:6: error: this allocation escapes" in result.stderr


def test_split_input_reports_lines_of_the_whole_file():
    result = invoke("opt", "-split-input-file", text=f"{EMPTY}\n// -----\nnonsense\n// -----\n{EMPTY}")
    assert result.exit_code == 1 and ":3:1: error:" in result.stderr
    assert (result.stdout.count("func.func @f"), result.stdout.count("// -----")) == (2, 2)


def test_files_and_dumps(tmp_path):
    (tmp_path / "in.mlir").write_text(EMPTY)
    result = invoke(
        "opt", "-cse", tmp_path / "in.mlir", "--canonicalize", "--mlir-print-ir-after-all", "-o", tmp_path / "out"
    )
    assert re.findall(r"IR Dump After (\w+)", result.stderr) == ["cse", "canonicalize"]
    assert result.stdout == "" and "func.func @f()" in (tmp_path / "out").read_text()

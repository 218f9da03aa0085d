"""Whole programs against MLIR 22's output. The autouse fixture fails any test that leaks."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from mlir_reference import FILES, FOLDER, HAS_MLIR, PROGRAMS, RANDOM_OUTPUTS, run_with_mlir
from random_programs import random_program
from running import output_of

EXPECTED = {int(seed): text for seed, text in json.loads(RANDOM_OUTPUTS.read_text()).items()}
ROTATION = [
    {"vl": 4, "parallelization_strategy": "any-storage-any-loop"},
    {"s2s_strategy": "via-coo", "enable_buffer_initialization": True},
    {"vl": 2, "enable_simd_index32": True, "vectorization_strategy": "any-storage-inner-loop"},
]
each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)


@pytest.fixture(autouse=True)
def files(monkeypatch):
    for name, path in FILES.items():
        monkeypatch.setenv(name, path)


@each_program
@pytest.mark.parametrize("mode", ["default", "runtime library", "rotated"])
def test_a_program_prints_what_mlir_prints(program, mode, capfd):
    rotated = ROTATION[PROGRAMS.index(program) % len(ROTATION)]
    options = {"default": {}, "runtime library": {"enable_runtime_library": True}, "rotated": rotated}[mode]
    assert output_of(program.read_text(), capfd, **options) == program.with_suffix(".out").read_text()


@pytest.mark.parametrize("name", ["storage", "packing"])
@pytest.mark.parametrize("lowering", ["--sparsifier", "--sparse-tensor-conversion"])
def test_a_lowered_program_runs_again(name, lowering, capfd):
    lowered = subprocess.check_output(
        [sys.executable, "-m", "sparsa", "opt", lowering, FOLDER / f"{name}.mlir"], text=True
    )
    assert output_of(lowered, capfd) == (FOLDER / f"{name}.out").read_text()


@pytest.mark.parametrize("seed", EXPECTED)
def test_a_random_kernel_stores_what_mlir_stores(seed, capfd):
    options = ROTATION[seed % len(ROTATION)] if seed % 2 else {}
    assert output_of(random_program(seed), capfd, **options) == EXPECTED[seed]


@pytest.mark.skipif(not HAS_MLIR, reason="needs MLIR 22")
@each_program
def test_the_expected_text_is_mlirs(program):
    assert run_with_mlir(program.read_text()) == program.with_suffix(".out").read_text()


@pytest.mark.skipif(not HAS_MLIR, reason="needs MLIR 22")
def test_the_expected_text_of_random_kernels_is_mlirs():
    assert {seed: run_with_mlir(random_program(seed)) for seed in EXPECTED} == EXPECTED


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_valgrind_finds_no_bad_access():
    # Valgrind has no AVX-512. The first run fills the cache, so that the compiler does not run under valgrind.
    script = """if True:
        import sys, llvmlite.binding as llvm
        llvm.get_host_cpu_name, llvm.get_host_cpu_features = lambda: "generic", dict
        import sparsa.configuration, sparsa.mlir.programs
        for path in sys.argv[1:]:
            sparsa.mlir.programs.load(open(path).read(), path, sparsa.configuration.DEFAULTS, "main")["main"]()
    """
    sample = [FOLDER / f"{name}.mlir" for name in ("control", "insertion", "moving", "packing", "kernels")]
    command = [sys.executable, "-c", script, *sample]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONMALLOC": "malloc"}
    subprocess.run(command, check=True, capture_output=True, env=environment)
    done = subprocess.run(
        ["valgrind", "-q", "--undef-value-errors=no", *command], capture_output=True, text=True, env=environment
    )
    assert done.stdout == "".join(path.with_suffix(".out").read_text() for path in sample)
    # Generated code has no symbols. The dynamic loader's own string routines read past their ends.
    reports = [report for report in done.stderr.split("== \n") if "Invalid" in report and "dl-" not in report]
    assert reports == []

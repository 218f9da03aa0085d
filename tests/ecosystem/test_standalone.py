import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from sparsa.cli import main

SOURCES = Path(__file__).parent / "standalone"
PRINTED = """\
---- Sparse Tensor ----
nse = 2
dim = ( 4 )
lvl = ( 4 )
pos[0] : ( 0, 2 )
crd[0] : ( 1, 3 )
values : ( 1.5, 2 )
----
"""
ARM = ["--target", "aarch64-linux-gnu"]
SVE = "--sparsifier=enable-arm-sve=true enable-vla-vectorization=true vl=2"


def build(program, *flags):
    return CliRunner().invoke(main, ["build", str(program), *flags], catch_exceptions=False)


def link(compiler, *arguments):
    subprocess.run([compiler, "-Wall", "-Werror", "-I.", *arguments, "-lm", "-pthread", "-o", "program"], check=True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("flags", "compiler", "emulator"),
    [
        ([], "cc", []),
        (ARM, "aarch64-linux-gnu-gcc", ["qemu-aarch64"]),
        ([*ARM, SVE], "aarch64-linux-gnu-gcc", ["qemu-aarch64", "-cpu", "max,sve512=on"]),
    ],
    ids=["host", "aarch64", "sve"],
)
def test_a_c_program_calls_two_objects(flags, compiler, emulator):
    tools = [shutil.which(tool) for tool in (compiler, *emulator[:1])]
    if not all(tools):
        pytest.skip(f"needs {compiler} {' '.join(emulator[:1])}")
    for name in ("kernels", "printing"):
        result = build(SOURCES / f"{name}.mlir", *flags)
        assert result.exit_code == 0, result.output
    link(compiler, SOURCES / "caller.c", "kernels.o", "printing.o", *["-static"] * bool(emulator))
    command = [*tools[1:], *emulator[1:], "./program"]
    assert subprocess.check_output(command, env={"SPARSA_NUM_THREADS": "3"}, text=True, timeout=60) == PRINTED


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_failure_aborts_by_default():
    Path("a.mlir").write_text('func.func @check(%ok: i1) {\n cf.assert %ok, "not so"\n return\n}')
    Path("a.c").write_text('#include "a.h"\nint main(void) { _mlir_ciface_check(true); _mlir_ciface_check(false); }')
    assert build("a.mlir").exit_code == 0
    link("cc", "a.c", "a.o")
    result = subprocess.run(["./program"], capture_output=True, text=True)
    assert result.returncode == -signal.SIGABRT
    assert "a.mlir:2:2: not so" in result.stderr


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("func.func private @f() { return }", [], "nothing to export"),
        ('func.func @"a(); b"() attributes {llvm.emit_c_interface} { return }', [], "not a C identifier"),
        ("func.func @f(%v: vector<4xf32>) attributes {llvm.emit_c_interface} { return }", [], "no form for vector"),
        ("func.func @f() { return }", ["--cpu", "abacus"], "no CPU 'abacus'"),
        ("func.func @f() { return }", ["--target", "pdp11"], "not supported"),
        ("func.func @f() { return }", ["-o", "a.mlir"], "different files"),
    ],
)
def test_refusals(text, flags, message):
    Path("a.mlir").write_text(text)
    result = build("a.mlir", *flags)
    assert result.exit_code
    assert message in result.output
    assert [path.name for path in Path().iterdir()] == ["a.mlir"]

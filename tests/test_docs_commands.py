"""Runs the `sparsa` commands that the pages on the command line show, on small files of the names that they use."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import sparsa as sa
from sparsa.cli import main

DOCS = Path(__file__).parents[1] / "docs"
COMMANDS = [
    line
    for page in ("cli", "mlir", "opt")
    for block in re.findall(r"^```sh\n(.*?)^```", (DOCS / f"{page}.md").read_text(), re.MULTILINE | re.DOTALL)
    for line in block.splitlines()
    if "sparsa " in line
]
CSR = "!M = tensor<?x?xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>> !V = tensor<?xf64>"
KERNEL = f"""{CSR} func.func @spmv(%a: !M, %x: !V, %y: !V) -> !V {{
  %r = linalg.matvec ins(%a, %x : !M, !V) outs(%y : !V) -> !V return %r : !V }}"""
PROGRAMS = {
    "kernel.mlir": KERNEL,
    "spmv.mlir": KERNEL,
    "program.mlir": "func.func @main() { return } func.func @start() { return }",
    "read.mlir": f"""{CSR} func.func private @getTensorFilename(index) -> !llvm.ptr
      func.func @main() {{ %c0 = arith.constant 0 : index %name = call @getTensorFilename(%c0) : (index) -> !llvm.ptr
        %a = sparse_tensor.new %name : !llvm.ptr to !M sparse_tensor.print %a : !M return }}""",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    for name, text in PROGRAMS.items():
        (folder / name).write_text(text)
    for name in ("A.mtx", "B.mtx", "graph.mtx.gz", "T.tns.gz", "tensor.npz"):
        sa.write(folder / name, sa.asarray(np.ones((2,) * (2 if ".mtx" in name else 3))))
    for name, shape in (("x.npy", 2), ("U.npy", (2, 2)), ("V.npy", (2, 2))):
        np.save(folder / name, np.ones(shape))
    return folder


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_succeeds(line, folder, monkeypatch):
    monkeypatch.chdir(folder)
    command, _, source = line.partition("#")[0].partition(" < ")
    words = shlex.split(command)
    settings, arguments = words[: words.index("sparsa")], words[words.index("sparsa") + 1 :]
    text = Path(source.strip()).read_text() if source else None
    result = CliRunner().invoke(main, arguments, text, dict(x.split("=") for x in settings), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr

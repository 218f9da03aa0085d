import os
import pty
import subprocess
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from click.testing import CliRunner

import sparsa as sa
from sparsa.cli import main

A = np.array([[1.0, 0, 2, 3], [0, 0, 0, 0], [0, 4, 0, 0]])
X = np.arange(4.0)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scipy.io.mmwrite("A.mtx", scipy.sparse.coo_array(A))
    np.save("x.npy", X)


def sparsa(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_einsum():
    sparsa("einsum ij,j->i A.mtx x.npy -o y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), A @ X)
    assert sparsa("einsum ij-> A.mtx") == "10.0\n"
    sparsa("einsum ij,kj->ik A.mtx A.mtx -f auto -f csc --format csc -o C.npz")
    product = scipy.sparse.load_npz("C.npz")
    assert product.format == "csc"
    np.testing.assert_array_equal(product.toarray(), A @ A.T)
    assert "for" in sparsa("einsum ij,j->i A.mtx x.npy --explain")


def test_convert():
    sparsa("convert A.mtx A.tns.xz --no-header")
    sparsa("convert A.tns.xz A.npz --dtype float32")
    np.testing.assert_array_equal(scipy.sparse.load_npz("A.npz").toarray(), A.astype(np.float32), strict=True)


def test_info():
    output = sparsa("info A.mtx")
    assert "3 x 4" in output
    assert f"min 0, median 1, mean 1.33, max 3, std {np.std([3, 0, 1]):.2f}; 1 empty" in output
    assert {"csr 64 B", "dense 96 B", "bsr(2, 2) 120 B"} <= {" ".join(x[13:].split()) for x in output.splitlines()}
    assert "│██  ████│\n│        │\n│  ██    │" in output
    sparsa("info A.mtx --png A.png")
    with open("A.png", "rb") as image:
        assert image.read(4) == b"\x89PNG"


def test_info_costs_nothing_for_a_huge_extent():
    sa.write("H.mtx", sa.from_coords([[0, 10**12 - 1], [5, 10**12 - 1]], 1.0, (10**12, 10**12)))
    assert "999,999,999,998 empty" in sparsa("info H.mtx")


def test_cache_clears_kernels_only(monkeypatch, tmp_path):
    monkeypatch.setenv("SPARSA_CACHE_DIR", str(tmp_path))
    (tmp_path / f"{'a' * 64}.kernel").write_bytes(bytes(1500))
    assert "1 kernel, 1.5 kB" in sparsa("cache")
    assert "removed 1 kernel" in sparsa("cache clear")
    assert sorted(os.listdir()) == ["A.mtx", "x.npy"]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("einsum ij,i->j A.mtx x.npy", 1, "3"),
        ("einsum ij-> A.mtx -f crs", 1, "unknown format"),
        ("einsum ij-> A.mtx -f csr -f csr", 2, "2 operand formats"),
        ("convert A.mtx A.csv", 1, "must end in"),
        ("convert A.mtx nowhere/A.mtx", 1, "nowhere/A.mtx"),
        ("convert A.mtx A.npz --dtype real", 2, "real"),
        ("info B.mtx", 2, "does not exist"),
    ],
)
def test_failures(line, status, message):
    assert message in sparsa(line, status)


@pytest.mark.parametrize("name", ["einsum", "convert", "info", "cache", "build"])
def test_help_has_examples(name):
    assert f"sparsa {name}" in sparsa(f"{name} --help").partition("Examples:")[2]


def test_progress_shows_on_a_terminal_only():
    assert sparsa("convert A.mtx B.mtx") == ""
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run(
        [sys.executable, "-m", "sparsa", "convert", "A.mtx", "B.mtx"], stderr=theirs, env=environment, check=True
    )
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"Reading A.mtx" in shown

import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from sparsa.cli import main

HERE = Path(__file__).parent
MLIR_OPT = shutil.which("mlir-opt-22") or shutil.which("mlir-opt", path="/usr/lib/llvm-22/bin")

needs_mlir = pytest.mark.skipif(MLIR_OPT is None, reason="MLIR 22 is not installed")


def mlir_opt(text, *flags):
    done = subprocess.run([MLIR_OPT, *flags], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


def invoke(*arguments, text=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input=text, catch_exceptions=False)


def opt(text, *flags):
    result = invoke("opt", *flags, text=text)
    assert result.exit_code == 0, result.stderr
    return result.stdout

"""A seeded slice of `make fuzz-programs`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import sparsa as sa

FUZZER = Path(__file__).parents[1] / "fuzz_programs.py"


@pytest.mark.parametrize(
    ("first", "count"), [(0, 50), (600, 25), (850, 15)], ids=["plain loops", "vectors", "forced threads"]
)
def test_random_programs_agree_with_numpy_and_under_jit(first, count):
    command = [sys.executable, FUZZER, f"--first={first}", f"--count={count}", "--jobs=1"]
    environment = os.environ | {"PYTHONPATH": str(Path(sa.__file__).parents[1])}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr

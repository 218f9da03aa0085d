"""Runs programs with MLIR 22. As a script, it refreshes the expected text that the tests keep."""

import json
import os
import re
import subprocess
from pathlib import Path

LLVM = Path("/usr/lib/llvm-22")
HAS_MLIR = (LLVM / "bin/mlir-runner").exists()
FOLDER = Path(__file__).parent / "mlir"
PROGRAMS = sorted(FOLDER.glob("*.mlir"))
FILES = {"TENSOR0": str(FOLDER / "matrix.mtx"), "TENSOR1": str(FOLDER / "tensor.tns")}
RANDOM_OUTPUTS = FOLDER / "random.json"
RANDOM_PROGRAMS = 40


def without_addresses(text):
    return re.sub(r"0x[0-9a-f]+", "0x", text)


def run_with_mlir(text):
    """What the program prints, or None if MLIR refuses it or crashes."""
    lowering = [LLVM / "bin/mlir-opt", "--sparsifier=enable-runtime-library=false"]
    libraries = ",".join(str(LLVM / f"lib/libmlir_{name}_utils.so.22.1") for name in ("c_runner", "runner"))
    running = [LLVM / "bin/mlir-runner", "-e", "main", "-entry-point-result=void", f"-shared-libs={libraries}"]
    for command in (lowering, running):
        done = subprocess.run(command, input=text, capture_output=True, text=True, env=os.environ | FILES, timeout=60)
        if done.returncode:
            return None
        text = done.stdout
    return without_addresses(text)


if __name__ == "__main__":
    from random_programs import random_program

    for program in PROGRAMS:
        program.with_suffix(".out").write_text(run_with_mlir(program.read_text()))
    outputs = {seed: run_with_mlir(random_program(seed)) for seed in range(RANDOM_PROGRAMS)}
    RANDOM_OUTPUTS.write_text(json.dumps({seed: text for seed, text in outputs.items() if text}, indent=0) + "\n")

"""What `.ci/packaging` runs against an installation without extras, in an empty folder."""

import importlib.resources
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np

import sparsa as sa

assert Path(sa.__file__).is_relative_to(sys.prefix)
assert importlib.resources.files("sparsa").joinpath("py.typed").is_file()

rng = np.random.default_rng(0)
dense, x = rng.random((400, 300)) * (rng.random((400, 300)) < 0.2), rng.random(300)
sa.write("A.mtx.gz", sa.asarray(dense))
A = sa.read("A.mtx.gz")
np.testing.assert_allclose(A @ x, dense @ x)
np.testing.assert_allclose((A.T @ A).todense(), dense.T @ dense)

command = Path(sys.prefix, "bin", "sparsa")
np.save("x.npy", x)
subprocess.run([command, "einsum", "ij,j->i", "A.mtx.gz", "x.npy", "-o", "y.npy"], check=True)
np.testing.assert_allclose(np.load("y.npy"), dense @ x)

Path("main.mlir").write_text("func.func @main() {\n %c = arith.constant 7 : i32\n vector.print %c : i32\n return\n}\n")
assert subprocess.check_output([command, "run", "main.mlir"]) == b"7\n"

for use, extra in ((A.to_scipy, "scipy"), (A.to_torch, "torch"), (A.to_pydata, "sparse"), (A.spy, "plot")):
    with np.testing.assert_raises_regex(ImportError, rf"sparsa\[{extra}\]"):
        use()

print(f"packaging: works on Python {platform.python_version()}")

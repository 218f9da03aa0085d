"""Runs program text in this process."""

from mlir_reference import without_addresses

import sparsa as sa
from sparsa.mlir.programs import load

ENCODINGS = """
#SV = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#CSR32 = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32}>
#CSC = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>
#DCSR = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : compressed)}>
#DCSC = #sparse_tensor.encoding<{map = (i, j) -> (j : compressed, i : compressed)}>
#BYTES = #sparse_tensor.encoding<{map = (i) -> (i : compressed), crdWidth = 8}>
#BATCH = #sparse_tensor.encoding<{map = (b, i, j) -> (b : batch, i : dense, j : compressed)}>
"""


def output_of(text, capfd, **options):
    """What `@main` prints."""
    with sa.options(**options) as chosen:
        load(text, "program.mlir", chosen, "main")["main"]()
    return without_addresses(capfd.readouterr().out)


def in_main(body, before=""):
    """A program with the usual encodings, %c0 to %c9, and %f0 to %f9."""
    constants = "".join(f"%c{n} = arith.constant {n} : index %f{n} = arith.constant {n}.0 : f64 " for n in range(10))
    return f"{ENCODINGS}{before}\nfunc.func @main() {{ {constants}\n{body}\nreturn\n}}"

"""Cross-compiles kernels for NEON and SVE, and runs them under QEMU."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

SIZE = 45
CSR = "#sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32 }>"
KERNELS = ("ij,j->i", "ij,i->j", "ij->i", "ij,jk->ik", "ij,ik,jk->ij")


def tensor(rank, encoding=""):
    return f"tensor<{f'{SIZE}x' * rank}f32{encoding and f', {encoding}'}>"


def generic(name, subscripts, operands, types):
    """Adds the products into zeros."""
    *terms, result = subscripts.replace("->", ",").split(",")
    loops, out = sorted(set("".join(terms))), tensor(len(result))
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(term)})>" for term in (*terms, result))
    iterators = ", ".join('"parallel"' if loop in result else '"reduction"' for loop in loops)
    products = [f"%p{n} = arith.mulf %p{n - 1}, %x{n} : f32" for n in range(1, len(terms))]
    return f"""
      %{name}.zeros = arith.constant dense<0.0> : {out}
      %{name} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}
          ins({", ".join(operands)} : {", ".join(types)}) outs(%{name}.zeros : {out}) {{
        ^bb0(%p0: f32, {"".join(f"%x{n}: f32, " for n in range(1, len(terms)))}%sum: f32):
          {" ".join(products)}
          %new = arith.addf %sum, %p{len(terms) - 1} : f32
          linalg.yield %new : f32
      }} -> {out}"""


def program_and_output():
    rng = np.random.default_rng(0)
    a = (rng.random((SIZE, SIZE)) < np.linspace(0, 1, SIZE)[:, None]).astype(float)
    dense = {1: rng.integers(-2, 3, SIZE).astype(float), 2: rng.integers(-1, 2, (SIZE, SIZE)).astype(float)}
    lines = [f"%d{rank} = arith.constant dense<{x.tolist()}> : {tensor(rank)}" for rank, x in dense.items()]
    lines.append(f"%full = arith.constant dense<{a.tolist()}> : {tensor(2)}")
    lines.append(f"%a = sparse_tensor.convert %full : {tensor(2)} to {tensor(2, CSR)}")
    expected = []
    for number, subscripts in enumerate(KERNELS):
        terms, result = subscripts.split("->")
        ranks = [len(term) for term in terms.split(",")[1:]]
        operands, types = ["%a", *(f"%d{rank}" for rank in ranks)], [tensor(2, CSR), *map(tensor, ranks)]
        lines.append(generic(f"r{number}", subscripts, operands, types))
        lines.append(
            generic(
                f"s{number}", f"{result},{result}->", [f"%r{number}", f"%d{len(result)}"], [tensor(len(result))] * 2
            )
        )
        lines.append(f"%v{number} = tensor.extract %s{number}[] : tensor<f32>\nvector.print %v{number} : f32")
        expected.append((np.einsum(subscripts, a, *map(dense.get, ranks)) * dense[len(result)]).sum())
    body = "\n".join(lines)
    return f"func.func @entry() attributes {{llvm.emit_c_interface}} {{\n{body}\nreturn\n}}", expected


@pytest.mark.skipif(not all(map(shutil.which, ("aarch64-linux-gnu-gcc", "qemu-aarch64"))), reason="needs the Arm tools")
@pytest.mark.parametrize(
    ("options", "register", "cpus"),
    [
        ("", ".4s", ["cortex-a72"]),
        ("enable-arm-sve=true", "z0.s", ["max,sve128=on", "max,sve512=on"]),
        ("enable-arm-sve=true enable-vla-vectorization=true vl=4", "z0.s", ["max,sve256=on", "max,sve2048=on"]),
    ],
    ids=["neon", "sve", "sve with vl"],
)
def test_kernels_on_aarch64(options, register, cpus, tmp_path):
    def output(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True, timeout=120)

    program, expected = program_and_output()
    (tmp_path / "kernels.mlir").write_text(program)
    (tmp_path / "main.c").write_text('#include "kernels.h"\nint main(void) { _mlir_ciface_entry(); }')
    output(
        sys.executable, "-m", "sparsa", "build", "kernels.mlir", "--target=aarch64-linux-gnu", f"--sparsifier={options}"
    )
    assert register in output("aarch64-linux-gnu-objdump", "-d", "kernels.o")
    output("aarch64-linux-gnu-gcc", "-static", "main.c", "kernels.o", "-lm", "-pthread", "-o", "main")
    for cpu in cpus:
        assert list(map(float, output("qemu-aarch64", "-cpu", cpu, "./main").split())) == expected

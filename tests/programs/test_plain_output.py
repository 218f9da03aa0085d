"""What `sparsa opt` prints, finished by MLIR 22 and watched by valgrind.

The slower modes take a sample of the programs. `make test-plain` takes all.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner
from mlir_reference import FOLDER, HAS_MLIR, LLVM, PROGRAMS, run_with_mlir, without_addresses
from running import in_main, output_of

from sparsa.cli import main

OWN = Path(__file__).parent / "plain"
FREEING = "--sparsifier"
NOT_FREEING = "--sparsifier=create-sparse-deallocs=false"
PARALLEL = "--sparsifier=vl=4 parallelization-strategy=any-storage-any-loop"
SAMPLES = {
    FREEING: None,
    NOT_FREEING: None,
    PARALLEL: "reductions",
}
needs_tools = pytest.mark.skipif(
    not (HAS_MLIR and shutil.which("valgrind") and shutil.which("cc")), reason="needs MLIR 22, valgrind and a linker"
)


def opt(text, *flags):
    return CliRunner().invoke(main, ["opt", *flags], input=text, catch_exceptions=False)


def expected_of(program):
    if program.parent == OWN:
        return "".join(f"{line}\n" for line in re.findall(r"// CHECK: (.*)", program.read_text()))
    return program.with_suffix(".out").read_text()


def programs_for(flag):
    programs = [x for x in (*sorted(OWN.glob("*.mlir")), *PROGRAMS) if x != FOLDER / "files.mlir"]
    if SAMPLES[flag] and "SPARSA_TEST_ALL" not in os.environ:
        return [x for x in programs if x.stem in SAMPLES[flag].split()]
    return [x for x in programs if flag != NOT_FREEING or "memref.dealloc" not in x.read_text()]


def piped(text, *commands):
    for tool, *arguments in commands:
        text = subprocess.check_output([LLVM / "bin" / tool, *arguments], input=text, text=True)
    return text


def finished(text, *passes):
    """As LLVM IR."""
    lowering = ["mlir-opt", *passes, "--sparsifier=enable-runtime-library=false"]
    return piped(text, lowering, ["mlir-translate", "--mlir-to-llvmir"])


def under_valgrind(modules, folder):
    """What the modules' `main`s print in turn, and valgrind's report. It is slow to start, so they are linked."""
    names = [f"main{number}" for number in range(len(modules))]
    calls = "".join(f"call void @{name}()\n" for name in names)
    driver = "".join(f"declare void @{name}()\n" for name in names) + f"define i32 @main() {{\n{calls}ret i32 0\n}}"
    for name, text in zip([*names, "main"], [*modules, driver]):
        piped(text, ["llc", "-O0", "-relocation-model=pic", "-filetype=obj", "-o", folder / f"{name}.o"])
        piped("", ["llvm-objcopy", f"--redefine-sym=main={name}", "-G", "main", folder / f"{name}.o"])
    libraries = [LLVM / f"lib/libmlir_{name}_utils.so.22.1" for name in ("c_runner", "runner", "float16")]
    subprocess.check_call(
        ["cc", *folder.glob("*.o"), *libraries, "-lm", f"-Wl,-rpath,{LLVM}/lib", "-o", folder / "all"]
    )
    done = subprocess.run(["valgrind", "-q", "--leak-check=full", folder / "all"], capture_output=True, text=True)
    return without_addresses(done.stdout), done.stderr


@needs_tools
def test_mlir_finishes_lowered_programs_that_free_all_they_allocate(tmp_path):
    modules, expected = [], ""
    for flag in SAMPLES:
        for program in programs_for(flag):
            lowered, freeing = opt(program.read_text(), flag).stdout, []
            assert "@main" in lowered and "@sparsa." not in lowered and "bufferization." not in lowered, program
            if flag == NOT_FREEING:
                assert "memref.dealloc" not in lowered
                freeing = ["--lift-cf-to-scf", "--buffer-deallocation-pipeline"]  # That takes no loop of branches.
            modules.append(finished(lowered, *freeing, "--convert-bufferization-to-memref"))
            expected += expected_of(program)
    assert under_valgrind(modules, tmp_path) == (expected, "")


@pytest.mark.parametrize("program", sorted(OWN.glob("*.mlir")), ids=lambda path: path.stem)
def test_sparsa_runs_the_same_with_counted_references(program, capfd):
    assert output_of(program.read_text(), capfd) == expected_of(program)


@needs_tools
def test_sparsified_loops_read_no_empty_buffer():
    body = """%z = tensor.empty() : !M
      %empty = sparse_tensor.load %z hasInserts : !M
      %d = arith.constant dense<[[0.0, 4.0], [6.0, 0.0]]> : tensor<2x2xf64>
      %s = sparse_tensor.convert %d : tensor<2x2xf64> to !M
      %o = arith.constant dense<0.0> : tensor<2x2xf64>
      %r = linalg.add ins(%empty, %s : !M, !M) outs(%o : tensor<2x2xf64>) -> tensor<2x2xf64>
      %x = tensor.extract %r[%c1, %c0] : tensor<2x2xf64>
      vector.print %x : f64"""
    loops = opt(in_main(body, "!M = tensor<2x2xf64, #DCSR>"), "--sparsification").stdout
    assert run_with_mlir(piped(loops, ["mlir-opt", "--generate-runtime-verification"])) == "6\n"


def test_a_buffer_that_is_only_looked_at_is_not_copied():
    text = """func.func @first(%t: tensor<8xf64, #SV>, %i: index) -> (f64, tensor<8xf64, #SV>) {
      %v = sparse_tensor.values %t : tensor<8xf64, #SV> to memref<?xf64>
      %x = memref.load %v[%i] : memref<?xf64>
      return %x, %t : f64, tensor<8xf64, #SV>
    }"""
    lowered = opt(in_main("", text), FREEING).stdout
    assert "memref.load" in lowered and not re.search(r"memref\.(alloc|copy|dealloc)", lowered)


def test_an_alias_that_no_owner_outlives_is_refused():
    before = """func.func @both() -> (memref<9000xf64>, memref<9000xf64>) {
      %t = tensor.empty() : tensor<9000xf64>
      %m = bufferization.to_buffer %t : tensor<9000xf64> to memref<9000xf64>
      return %m, %m : memref<9000xf64>, memref<9000xf64>
    }"""
    body = """%m:2 = call @both() : () -> (memref<9000xf64>, memref<9000xf64>)
      memref.store %f1, %m#0[%c0] : memref<9000xf64>
      %x = memref.load %m#1[%c0] : memref<9000xf64>
      vector.print %x : f64"""
    refused = opt(in_main(body, before), FREEING)
    assert refused.exit_code == 1 and "has no one owner" in refused.stderr and "return %m, %m" in refused.stderr

"""`sa.compile` and `sparsa run`."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from running import ENCODINGS, in_main

import sparsa as sa
from sparsa import errors

PROGRAM = (
    ENCODINGS
    + """
func.func @matvec(%a: tensor<?x3xf64, #CSR>, %x: tensor<3xf64>, %y: tensor<?xf64>) -> tensor<?xf64> {
  %r = linalg.matvec ins(%a, %x : tensor<?x3xf64, #CSR>, tensor<3xf64>) outs(%y : tensor<?xf64>) -> tensor<?xf64>
  return %r : tensor<?xf64>
}
func.func @scale(%a: tensor<?x?xf64, #CSR32>, %k: f64) -> tensor<?x?xf64, #CSR32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      outs(%a : tensor<?x?xf64, #CSR32>) {
    ^bb0(%v: f64):
      %p = arith.mulf %v, %k : f64
      linalg.yield %p : f64
  } -> tensor<?x?xf64, #CSR32>
  return %r : tensor<?x?xf64, #CSR32>
}
func.func @same(%a: tensor<?x?xf64, #CSR32>) -> tensor<?x?xf64, #CSR32> {
  return %a : tensor<?x?xf64, #CSR32>
}
func.func @transpose(%a: tensor<?x?xf64, #CSR>) -> tensor<?x?xf64, #DCSC> {
  %r = sparse_tensor.convert %a : tensor<?x?xf64, #CSR> to tensor<?x?xf64, #DCSC>
  return %r : tensor<?x?xf64, #DCSC>
}
func.func @poke(%a: tensor<?x?xf64, #CSR32>, %m: memref<?xi8>, %n: i8) -> (memref<?xf64>, i8, i1, complex<f32>) {
  %c0 = arith.constant 0 : index
  %seven = arith.constant 7.0 : f64
  %true = arith.constant true
  %z = complex.constant [1.0 : f32, 2.0 : f32] : complex<f32>
  %v = sparse_tensor.values %a : tensor<?x?xf64, #CSR32> to memref<?xf64>
  memref.store %seven, %v[%c0] : memref<?xf64>
  memref.store %n, %m[%c0] : memref<?xi8>
  return %v, %n, %true, %z : memref<?xf64>, i8, i1, complex<f32>
}
func.func @read(%path: !llvm.ptr) -> tensor<?x?xf64, #CSC> {
  %t = sparse_tensor.new %path : !llvm.ptr to tensor<?x?xf64, #CSC>
  return %t : tensor<?x?xf64, #CSC>
}
func.func @lanes(%v: vector<4xf32>) {
  return
}
"""
)
DENSE = np.array([[1.0, 0, 2], [0, 0, 3]])


@pytest.fixture(scope="module", params=[False, True], ids=["codegen", "runtime library"])
def module(request):
    return sa.compile(PROGRAM, enable_runtime_library=request.param)


@pytest.mark.parametrize(
    "make",
    [sa.asarray, np.array, scipy.sparse.csc_array, lambda x: sa.asarray(x, "coo", np.int32)],
    ids=["csr", "numpy", "scipy", "coo of int32"],
)
def test_arguments_are_converted_and_never_written(module, make):
    y = np.ones(2)
    np.testing.assert_array_equal(module.matvec(make(DENSE), [1, 2, 3], y), DENSE @ [1, 2, 3] + 1)
    np.testing.assert_array_equal(y, 1)


def test_buffers_are_shared_where_formats_agree(module):
    a = sa.asarray(DENSE)
    (positions, _), values = a.disassemble()
    assert np.shares_memory(module.same(a).disassemble()[1], values)
    scaled = module.scale(a, 2)
    assert np.shares_memory(scaled.disassemble()[0][0], positions)
    np.testing.assert_array_equal(scaled.todense(), DENSE * 2)
    np.testing.assert_array_equal(a.todense(), DENSE)


def test_results_are_ordinary_arrays(module, tmp_path):
    result = module.transpose(sa.asarray(DENSE))
    assert result.format == "dcsc"
    np.testing.assert_array_equal(result @ np.ones(3), DENSE.sum(axis=1))
    sa.write(tmp_path / "a.mtx", result)
    np.testing.assert_array_equal(module.read(tmp_path / "a.mtx").todense(), DENSE)


def test_memrefs_are_written_and_a_tensors_values_are_not(module):
    a, memory = sa.asarray(DENSE), np.zeros(4, np.int8)
    values, *scalars = module.poke(a, memory[::2], -5)
    assert (values.tolist(), scalars, memory[0]) == ([7, 2, 3], [-5, True, 1 + 2j], -5)
    np.testing.assert_array_equal(a.todense(), DENSE)


def test_bad_calls(module):
    a = sa.asarray(DENSE)
    with pytest.raises(errors.ShapeError, match=r"argument 0 of '@matvec' has the shape \(3, 2\)"):
        module.matvec(a.T, np.ones(3), np.ones(3))
    with pytest.raises(errors.ShapeError, match="differs in size"):
        module.matvec(a, np.ones(3), np.ones(5))
    with pytest.raises(TypeError, match="takes 3 arguments, not 1"):
        module.matvec(a)
    with pytest.raises(TypeError, match="complex128"):
        module.scale(a, 1j)
    with pytest.raises(ValueError, match="does not fit i8"):
        module.poke(a, np.zeros(1, np.int8), 300)
    with pytest.raises(ValueError, match="fill value"):
        module.same(a + 1)
    with pytest.raises(TypeError, match="vector<4xf32>"):
        module.lanes(np.ones(4))
    with pytest.raises(AttributeError, match="it has: matvec"):
        _ = module.absent


def test_a_convert_can_choose_its_own_strategy():
    text = PROGRAM.replace("convert %a :", 'convert %a {s2s_strategy = "sideways"} :')
    with pytest.raises(errors.CompileError, match=r"(?s):\d+:\d+: error: .*via-coo.*\^"):
        sa.compile(text)


def sparsa_run(text, *arguments, python=()):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, *python, "-m", "sparsa", "run", *arguments, "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, env=environment)


def test_a_cached_program_runs_without_the_compiler():
    text = "func.func @start() -> i32 { %x = arith.constant 3 : i32 vector.print %x : i32 return %x : i32 }"
    assert sparsa_run(text, "-e", "start", "--sparsifier").stdout == "3\n3\n"
    again = sparsa_run(text, "-e", "start", python=["-X", "importtime"])
    assert again.stdout == "3\n3\n" and "xdsl" not in again.stderr


def test_check_leaks():
    freed = "%a = memref.alloc() : memref<4xf64>" + " memref.dealloc %a : memref<4xf64>" * 2
    tensor = " %t = tensor.empty() : tensor<4xf64, #SV> sparse_tensor.print %t : tensor<4xf64, #SV>"
    assert sparsa_run(in_main(freed + tensor), "--check-leaks").returncode == 0
    kept = sparsa_run(in_main(tensor), "--check-leaks", "--sparsifier=create-sparse-deallocs=false")
    assert kept.returncode == 1 and "3 buffers were leaked" in kept.stderr
    forgotten = "%a = memref.alloc() : memref<4xf64> memref.store %f1, %a[%c0] : memref<4xf64>"
    assert "1 buffer was leaked" in sparsa_run(in_main(forgotten), "--check-leaks").stderr


def test_errors_are_messages():
    done = sparsa_run("func.func @other() { return }")
    assert (done.returncode, done.stderr) == (1, "<stdin>: error: there is no function '@main'; there are: other\n")

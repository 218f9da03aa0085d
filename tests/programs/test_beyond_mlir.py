"""Programs that MLIR 22's pipeline cannot run, against NumPy or plain reasoning."""

import re
import subprocess
import sys

import numpy as np
import pytest
from running import ENCODINGS, in_main, output_of

import sparsa as sa
from sparsa.backend.target import host
from sparsa.ir.syntax import to_text
from sparsa.mlir.parsing import parse
from sparsa.mlir.pass_registry import calls_for


def lowered(text, name):
    (step,) = calls_for([(name, {})])
    step.run(module := parse(text), host())
    return to_text(module)


@pytest.mark.parametrize(("op", "reduce"), [("mulf", np.multiply), ("minimumf", np.minimum), ("subf", np.subtract)])
def test_a_reduction_updates_a_sparse_tensor(op, reduce):
    module = sa.compile(f"""{ENCODINGS} !S = tensor<?xf64, #SV>
    func.func @f(%s: !S, %v: tensor<?xf64>) -> !S {{
      %r = linalg.generic {{indexing_maps = [affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
          iterator_types = ["parallel", "reduction"]}} ins(%v : tensor<?xf64>) outs(%s : !S) {{
        ^bb0(%x: f64, %o: f64): %y = arith.{op} %o, %x : f64 linalg.yield %y : f64
      }} -> !S
      return %r : !S
    }}""")
    start = np.array([1.0, 0, 9])
    assert module.f(sa.asarray(start), [2.0, 5.0]).todense().tolist() == reduce(reduce(start, 2), 5).tolist()


def test_gather_and_scatter_move_columns():
    module = sa.compile("""!M = tensor<2x4xf64> !I = tensor<2x1xindex> !P = tensor<2x2xf64>
    func.func @f(%m: !M, %from: !I, %to: !I) -> (!P, !M) {
      %p = tensor.gather %m[%from] gather_dims([1]) : (!M, !I) -> !P
      %r = tensor.scatter %p into %m[%to] scatter_dims([1]) unique : (!P, !M, !I) -> !M
      return %p, %r : !P, !M
    }""")
    m = np.arange(8.0).reshape(2, 4)
    part, whole = module.f(m, [[3], [0]], [[1], [2]])
    assert (part.tolist(), whole.tolist()) == (m[:, [3, 0]].T.tolist(), m[:, [0, 3, 0, 3]].tolist())


def test_affine_parallel_reduces(capfd):
    body = """%r:2 = affine.parallel (%i, %j) = (0, max(1, %c2)) to (4, symbol(%c5)) step (2, 1)
        reduce ("addi", "maxs") -> (index, index) { affine.yield %j, %i : index, index }
      vector.print %r#0 : index vector.print %r#1 : index"""
    assert output_of(in_main(body), capfd).split() == [str(2 * (2 + 3 + 4)), "2"]


def test_coiterate_merges_spaces_of_two_levels(capfd):
    before = "".join(
        f"!{name} = tensor<2x3xf64, #{name}> !{name}2 = !sparse_tensor.iter_space<#{name}, lvls = 0 to 2> "
        for name in ("CSR", "DCSR")
    )
    body = """%x = arith.constant dense<[[1.0, 0.0, 2.0], [0.0, 3.0, 0.0]]> : tensor<2x3xf64>
      %y = arith.constant dense<[[0.0, 0.0, 4.0], [5.0, 0.0, 6.0]]> : tensor<2x3xf64>
      %a = sparse_tensor.convert %x : tensor<2x3xf64> to !CSR
      %b = sparse_tensor.convert %y : tensor<2x3xf64> to !DCSR
      %s = sparse_tensor.extract_iteration_space %a lvls = 0 to 2 : !CSR -> !CSR2
      %t = sparse_tensor.extract_iteration_space %b lvls = 0 to 2 : !DCSR -> !DCSR2
      sparse_tensor.coiterate (%s, %t) at(%i, %j) : (!CSR2, !DCSR2)
      case %p, %q { vector.print %j : index }
      case _, %q {
        %v = sparse_tensor.extract_value %b at %q : !DCSR, !sparse_tensor.iterator<#DCSR, lvls = 0 to 2>
        vector.print %v : f64
      }"""
    assert output_of(in_main(body, before), capfd).split() == ["2", "5", "6"]


def test_an_allocation_may_spell_out_its_row_major_layout(capfd):
    body = """%m = memref.alloca() : !M  memref.store %f3, %m[%c1, %c0] : !M
      %x = memref.load %m[%c1, %c0] : !M  vector.print %x : f64"""
    assert output_of(in_main(body, "!M = memref<2x2xf64, strided<[2, 1]>>"), capfd) == "3\n"
    with pytest.raises(sa.SparsaError, match="not row-major"):
        output_of(in_main(body, "!M = memref<2x2xf64, strided<[1, 2]>>"), capfd)


def test_a_function_of_several_blocks_borrows_what_it_reads(capfd):
    before = """func.func @count(%t: tensor<2xf64, #SV>) -> index { cf.br ^next
      ^next: %n = sparse_tensor.number_of_entries %t : tensor<2xf64, #SV> return %n : index }"""
    body = """%d = tensor.from_elements %f1, %f0 : tensor<2xf64>
      %s = sparse_tensor.convert %d : tensor<2xf64> to tensor<2xf64, #SV>
      %n = call @count(%s) : (tensor<2xf64, #SV>) -> index vector.print %n : index"""
    assert output_of(in_main(body, before), capfd) == "1\n"


@pytest.mark.parametrize("lowering", ["sparse-tensor-conversion", "sparse-tensor-codegen"])
def test_a_loop_of_insertions_finishes_its_tensor_once(lowering):
    before = """!V = tensor<9xf64, #SV>
      func.func @put(%t: !V, %i: index, %x: f64) -> !V { cf.br ^next
      ^next: %u = tensor.insert %x into %t[%i] : !V return %u : !V }"""
    body = """%e = tensor.empty() : !V
      %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%t = %e) -> !V {
        %u = func.call @put(%t, %i, %f1) : (!V, index, f64) -> !V scf.yield %u : !V }
      %s = scf.for %i = %c4 to %c9 step %c1 iter_args(%t = %r) -> !V {
        %u = tensor.insert %f1 into %t[%i] : !V %l = sparse_tensor.load %u hasInserts : !V scf.yield %l : !V }
      sparse_tensor.print %s : !V"""
    assert re.findall(r"call @(endInsert|resumeInsert)", lowered(in_main(body, before), lowering)) == ["endInsert"]


def test_unpack_copies_nothing():
    text = """#COO = #sparse_tensor.encoding<{dimLevelType = ["compressed-nu", "singleton"]}>
    func.func @f(%s: tensor<4x4xf64, #COO>) -> tensor<3xf64> {
      %r:3 = sparse_tensor.unpack %s : tensor<4x4xf64, #COO> to tensor<3xf64>, tensor<3x2xindex>, index
      return %r#0 : tensor<3xf64>
    }"""
    assert "memref.copy" not in lowered(text, "sparse-tensor-codegen")
    assert sa.compile(text).f(np.diag([5.0, 0, 0, 6])).tolist() == [5, 6, 0]


def test_a_large_alloca_stays_off_the_stack(capfd):
    body = """%m = memref.alloca() : memref<4000000xf64> linalg.fill ins(%f2 : f64) outs(%m : memref<4000000xf64>)
      %u = memref.cast %m : memref<4000000xf64> to memref<*xf64>
      call @printMemrefShapeF64(%u) : (memref<*xf64>) -> ()"""
    assert "[4000000]" in output_of(in_main(body, "func.func private @printMemrefShapeF64(memref<*xf64>)"), capfd)


def test_a_new_scalar_op_takes_one_row():
    script = """if True:
        import math, numpy as np, sparsa as sa
        from sparsa.ir.scalar_table import SCALAR_OPS, parse_row
        SCALAR_OPS["math.j1"] = parse_row("math.j1  float1  follows  -  libm:j1  spacing:f")
        T = "tensor<3xf64, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>"
        A = sa.asarray(np.array([0, 1.0, 0]))
        B = sa.compile(f"func.func @f(%a: {T}) -> {T} {{ %b = math.j1 %a : {T} return %b : {T} }}").f(A)
        print(B.nnz, round(B[1], 8), round(np.spacing(A)[1], 8))
    """
    # The row claims an unused ufunc's name, to show that arrays reach it. J1(1) = 0.44005059.
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1", *["0.44005059"] * 2]

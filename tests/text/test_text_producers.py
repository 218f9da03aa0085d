"""What torch-mlir, JAX and MLIR's older tests emit, and the encodings that MLIR refuses."""

import re
import subprocess

import numpy as np
import pytest
from scipy.special import softmax
from text_support import MLIR_OPT, mlir_opt, opt

import sparsa as sa
from sparsa.errors import CompileError, FormatError
from sparsa.mlir.parsing import parse

CSR = "#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>\n"
WEIGHTS = np.array([1.5, -2], "<f4")
RESOURCES = f"""{{-#
  dialect_resources: {{ builtin: {{ torch.w: "0x04000000{WEIGHTS.tobytes().hex()}", "a mask": "0x010000000001" }} }},
  external_resources: {{ mlir_reproducer: {{ pipeline: "#-}}", verify_each: true }} }}
#-}}"""


def reprinted(text):
    """Compiles what `sparsa opt` prints of the text, which MLIR must accept too."""
    printed = opt(text)
    if MLIR_OPT:
        mlir_opt(printed)
    return sa.compile(printed)


def test_resources():
    module = reprinted(
        """
module attributes {dlti.dl_spec = #dlti.dl_spec<index = 64 : i32>} {
  memref.global "private" constant @w : memref<2xf32> = dense_resource<torch.w>
  func.func @f() -> (tensor<2xf32>, tensor<2xi1>, tensor<2xf32>) {
    %w = arith.constant dense_resource<torch.w> : tensor<2xf32>
    %mask = arith.constant dense_resource<"a mask"> : tensor<2xi1>
    %buffer = memref.get_global @w : memref<2xf32>
    %copy = bufferization.to_tensor %buffer : memref<2xf32> to tensor<2xf32>
    return %w, %mask, %copy : tensor<2xf32>, tensor<2xi1>, tensor<2xf32>
  }
}"""
        + RESOURCES
    )
    assert [x.tolist() for x in module.f()] == [[1.5, -2], [False, True], [1.5, -2]]


def test_globals_keep_their_values_between_calls():
    module = reprinted(
        """
ml_program.global private mutable @seed(dense<5> : tensor<i64>) : tensor<i64>
ml_program.global private mutable @calls(1 : i32) : i32
ml_program.global private @w(dense_resource<torch.w> : tensor<2xf32>) : tensor<?xf32>
ml_program.global private @unused(dense_resource<__elided__> : tensor<2xf32>) : tensor<2xf32>
func.func @f() -> (tensor<i64>, i32, tensor<?xf32>) {
  %seed = ml_program.global_load @seed : tensor<i64>
  %next = arith.muli %seed, %seed : tensor<i64>
  ml_program.global_store @seed = %next : tensor<i64>
  %calls = ml_program.global_load @calls : i32
  %more = arith.addi %calls, %calls : i32
  ml_program.global_store @calls = %more : i32
  %w = ml_program.global_load_const @w : tensor<?xf32>
  return %seed, %calls, %w : tensor<i64>, i32, tensor<?xf32>
}"""
        + RESOURCES
    )
    assert [[x.tolist() for x in module.f()] for _ in range(2)] == [[5, 1, [1.5, -2]], [25, 2, [1.5, -2]]]


def test_an_elided_resource_is_printed_but_not_compiled():
    text = """func.func @f() -> tensor<2xf32> {
  %w = arith.constant dense_resource<__elided__> : tensor<2xf32>
  return %w : tensor<2xf32>
}"""
    assert "dense_resource<__elided__> : tensor<2xf32>" in opt(text, "--sparsification", "--canonicalize")
    with pytest.raises(CompileError, match=":2:8: error: the file does not hold the resource '__elided__'"):
        sa.compile(text)


def test_softmax_counts_the_zeros_of_a_sparse_input():
    module = reprinted(
        CSR
        + """
func.func @rows(%a: tensor<?x3xf64, #CSR>, %out: tensor<2x?xf64>) -> tensor<2x?xf64> {
  %r = linalg.softmax dimension(1) ins(%a : tensor<?x3xf64, #CSR>) outs(%out : tensor<2x?xf64>) -> tensor<2x?xf64>
  return %r : tensor<2x?xf64>
}
func.func @columns(%a: memref<2x3xf64>) {
  linalg.softmax dimension(0) ins(%a : memref<2x3xf64>) outs(%a : memref<2x3xf64>)
  return
}"""
    )
    scores = np.array([[0, 1000, 999], [-1.0, 0, 0]])
    np.testing.assert_allclose(module.rows(scores, np.ones((2, 3))), softmax(scores, 1), atol=1e-300)
    module.columns(updated := scores.copy())
    np.testing.assert_allclose(updated, softmax(scores, 0), atol=1e-300)


def test_symbols_divide_and_multiply():
    module = reprinted("""
func.func @f(%x: index, %n: index) -> (index, index) {
  %q = affine.apply affine_map<(d)[s] -> (d floordiv s)>(%x)[%n]
  %r = affine.apply affine_map<(d)[s] -> (d ceildiv s * 100 - s * (d mod (s + 1)))>(%x)[%n]
  return %q, %r : index, index
}""")
    for x in (-7, 0, 6, 7):
        assert module.f(x, 3) == (x // 3, -(-x // 3) * 100 - 3 * (x % 4))


def test_unsigned_casts_and_a_returned_allocation():
    module = reprinted(
        CSR
        + """
func.func @signed(%x: tensor<2xui8>) -> tensor<2xi8> {
  %r = builtin.unrealized_conversion_cast %x : tensor<2xui8> to tensor<2xi8>
  return %r : tensor<2xi8>
}
func.func @nothing(%n: index) -> tensor<?x3xf32, #CSR> {
  %r = bufferization.alloc_tensor(%n) : tensor<?x3xf32, #CSR>
  return %r : tensor<?x3xf32, #CSR>
}"""
    )
    assert module.signed(np.array([1, 255], np.uint8)).tolist() == [1, -1]
    assert module.nothing(2).todense().tolist() == [[0] * 3] * 2


def test_ops_of_2023():
    module = reprinted("""
#COO = #sparse_tensor.encoding<{lvlTypes = ["compressed-nu", "singleton"]}>
!Keys = memref<?xi32>
!Outs = tensor<2x2xindex>
func.func @sort(%n: index, %rows: !Keys, %columns: !Keys, %others: !Keys) {
  sparse_tensor.sort heap_sort %n, %rows, %columns : !Keys, !Keys
  sparse_tensor.sort quick_sort %n, %others : !Keys
  return
}
func.func @gram(%a: tensor<2x3xf64>, %c: tensor<2x2xf64>) -> tensor<2x2xf64> {
  %r = linalg.matmul_transpose_b ins(%a, %a : tensor<2x3xf64>, tensor<2x3xf64>) outs(%c : tensor<2x2xf64>)
    -> tensor<2x2xf64>
  return %r : tensor<2x2xf64>
}
func.func @unpack(%a: tensor<2x3xf64, #COO>) -> (tensor<2xf64>, !Outs, index, i64) {
  %v = tensor.empty() : tensor<2xf64>
  %p = tensor.empty() : tensor<2xindex>
  %c = tensor.empty() : !Outs
  %r:6 = sparse_tensor.unpack %a : tensor<2x3xf64, #COO> outs(%v, %p, %c : tensor<2xf64>, tensor<2xindex>, !Outs)
    -> tensor<2xf64>, (tensor<2xindex>, !Outs), index, (i32, i64)
  return %r#0, %r#2, %r#3, %r#5 : tensor<2xf64>, !Outs, index, i64
}""")
    keys = [np.array(x, np.int32) for x in ([2, 1, 2], [5, 9, 4], [3, 1, 2])]
    module.sort(3, *keys)
    assert [x.tolist() for x in keys] == [[1, 2, 2], [9, 4, 5], [1, 2, 3]]
    a = np.array([[0, 0, 2.0], [0, 0, 3]])
    assert (module.gram(a, np.ones((2, 2))) == a @ a.T + 1).all()
    assert [x.tolist() for x in module.unpack(a)] == [[2, 3], [[0, 2], [1, 2]], 2, 4]


@pytest.mark.parametrize(
    ("old", "today"),
    [
        ("%r = sparse_tensor.storage_specifier.get %s dim_sz at 0 : !S", "lvl_sz at 0"),
        ("%r = sparse_tensor.storage_specifier.get %s ptr_mem_sz at 1 : !S to i64", "pos_mem_sz at 1"),
        ("%r = sparse_tensor.storage_specifier.set %s idx_mem_sz at 1 with %n : i64, !S", "crd_mem_sz at 1 with"),
        ("%r = memref.expand_shape %m [[0, 1]] : memref<4xf32> into memref<2x2xf32>", "output_shape[2, 2]"),
        ("%t = tensor.empty() : tensor<4xf32> memref.tensor_store %t, %m : memref<4xf32>", "in writable"),
        (
            "%t = tensor.empty() : tensor<4xf32, #sparse_tensor.encoding<{map = (i) -> (i : compressed(high))}>>",
            "(d0 : loose_compressed)",
        ),
    ],
)
def test_old_spellings_are_upgraded(old, today):
    signature = "func.func @f(%s: !S, %n: i64, %m: memref<4xf32>)"
    assert today in opt(f"{CSR}!S = !sparse_tensor.storage_specifier<#CSR>\n{signature} {{ {old} return }}")


def test_a_singleton_level_under_dense_ones():
    module = sa.compile("""
#ONE = #sparse_tensor.encoding<{dimLevelType = ["dense", "dense", "singleton"]}>
#CSF = #sparse_tensor.encoding<{dimLevelType = ["dense", "compressed", "compressed"]}>
!Dense = tensor<2x2x3xf64>
!One = tensor<2x2x3xf64, #ONE>
!Tree = tensor<2x2x3xf64, #CSF>
func.func @f(%a: !Dense) -> (!One, !Dense) {
  %one = sparse_tensor.convert %a : !Dense to !One
  %tree = sparse_tensor.convert %one : !One to !Tree
  %again = sparse_tensor.convert %tree : !Tree to !One
  %dense = sparse_tensor.convert %again : !One to !Dense
  return %again, %dense : !One, !Dense
}""")
    cube = np.array([[[0, 0, 1.0], [0, 0, 0]], [[2, 0, 0], [0, 3, 0]]])
    stored, dense = module.f(cube)
    (coordinates,), values = stored.disassemble()
    assert (coordinates.tolist(), values.tolist()) == ([2, 0, 0, 1], [1, 0, 2, 3]) and (dense == cube).all()
    with pytest.raises(FormatError, match="several nonzeros"):
        module.f(cube + 1)


BLOCKS = "(b = i floordiv 4 : compressed, r = i mod 4 : dense)"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (f"{{b, r}} (i = (b + b) * 2 + r - 0) -> {BLOCKS}", None),
        (f"{{b, r}} (i) -> {BLOCKS}", None),
        (f"{{b, r}} (i = b * 5 + r) -> {BLOCKS}", "inverse of dimToLvl: i is b * 4 + r"),
        (f"{{b, r}} (i = b * 4 + r + 1) -> {BLOCKS}", "inverse of dimToLvl"),
        (f"{{b, r}} (i = b * r) -> {BLOCKS}", "non-affine"),
        (f"{{b, r}} (i = b * 4 + c) -> {BLOCKS}", "undeclared level variable 'c'"),
        (f"{{b}} (i) -> {BLOCKS}", "undeclared level variable 'r'"),
        (f"{{b, b}} (i) -> {BLOCKS}", "'b' is declared twice"),
        (f"{{r, b}} (i) -> {BLOCKS}", "level 0 must be 'r'"),
        (f"{{b, r, c}} (i) -> {BLOCKS}", "'c' is declared, but names no level"),
        ("{b, r} (i) -> (b = i floordiv 4 : compressed, b = i mod 4 : dense)", "'b' names two levels"),
        ("{b} (i) -> (i : compressed)", "expected a level variable"),
        ("{i} (i) -> (i = i : compressed)", "'i' is declared twice"),
        ("(i) -> (b = i : compressed)", "undeclared level variable 'b'"),
        ("(i) -> (i : compressed), explicitVal = 1.0 : f32, implicitVal = 0.0 : f32", None),
        ("(i) -> (i : compressed), explicitVal = 1.0", "explicit value type mismatch"),
        ("(i) -> (i : compressed), explicitVal = #complex.number<:f32 1.0, 0.0>", "'complex<f32>' != 'f32'"),
        ("(i) -> (i : compressed), implicitVal = 0 : i32", "implicit value type mismatch"),
    ],
)
def test_an_encoding_is_refused_where_mlir_refuses_it(fields, cause):
    text = f"func.func private @f(tensor<8xf32, #sparse_tensor.encoding<{{map = {fields}}}>>)"
    if MLIR_OPT:
        assert subprocess.run([MLIR_OPT], input=text.encode(), capture_output=True).returncode == (cause is not None)
    if cause is None:
        parse(text)
    else:
        with pytest.raises(CompileError, match=re.escape(cause)):
            parse(text)


SEED = "ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            f"%0 = arith.constant dense_resource<torch.w> : tensor<3xf32> {RESOURCES}",
            "8 bytes, and tensor<3xf32> needs",
        ),
        (
            '%0 = arith.constant dense_resource<w> : tensor<0xf32> {-# dialect_resources: {builtin: {w: "0x0"}} #-}',
            "blob",
        ),
        ("{-# dialect_resources: {", "does not end"),
        ("#m = affine_map<(i, j) -> (i floordiv j)>", "must be constant or symbolic"),
        ("#m = affine_map<(i, j) -> (i * j)>", "must be constant or symbolic"),
        ("ml_program.global private @g : i32", "must have an initial value"),
        ("ml_program.global private @g(1 : i8) : i32", "initial value of the type i32"),
        (f"{SEED}%0 = ml_program.global_load_const @seed : tensor<i64>", "mutable global 'seed'"),
        (f"{SEED}%0 = ml_program.global_load @seed : i64", "does not match the type"),
    ],
    ids=lambda text: text[:30],
)
def test_malformed_text_is_refused(text, cause):
    with pytest.raises(CompileError, match=re.escape(cause)):
        parse(text)

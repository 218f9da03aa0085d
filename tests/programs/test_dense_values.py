"""A kernel on sparse operands gives the values that it gives on dense ones, and no constant is built in full."""

import numpy as np
import pytest
from random_bodies import assert_same_numbers, random_twins
from running import ENCODINGS, in_main, output_of

import sparsa as sa

A = np.array([[3.0, 0, -2], [3, 2, 0], [0, 0, 0]])
X = np.array([[1.0, 2, 4], [2, 1, 2], [4, 4, 1]])
# For each case: the output's subscripts, a body over the input %a and the output %x, and the result.
KERNELS = [
    ("i, j", "%y = arith.minimumf %a, %x : f64", np.minimum(A, X)),
    ("i, j", "%y = arith.mulf %a, %x : f64", A * X),
    ("i, j", "%y = arith.divf %a, %x : f64", A / X),
    ("i, j", "%b = arith.cmpf oeq, %a, %a : f64 %y = arith.uitofp %b : i1 to f64", np.ones((3, 3))),
    ("i", "%b = math.absf %a : f64 %y = arith.mulf %x, %b : f64", np.zeros(3)),
    ("i", "%y = arith.negf %a : f64", -A[:, -1]),
    ("i", "%y = arith.subf %a, %x : f64", A @ [1, -1, 1] - X[0]),
    ("i, i", "%y = arith.negf %a : f64", np.where(np.eye(3), -A[:, -1], X)),
]


def _function(number, subscripts, body, encodings):
    type = "tensor<3xf64{}>".format(*encodings[:1]) if subscripts == "i" else "tensor<3x3xf64{}>".format(*encodings[1:])
    second = "parallel" if "j" in subscripts else "reduction"
    return f"""func.func @f{number}(%s: tensor<3x3xf64, #DCSR>, %t: {type}) -> {type} {{
      %r = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ({subscripts})>],
          iterator_types = ["parallel", "{second}"]}} ins(%s : tensor<3x3xf64, #DCSR>) outs(%t : {type}) {{
        ^bb0(%a: f64, %x: f64): {body} linalg.yield %y : f64 }} -> {type}
      return %r : {type} }}"""


@pytest.mark.parametrize("encodings", [("", ""), (", #SV", ", #CSR")], ids=["dense", "sparse"])
def test_a_body_meets_absent_zeros(encodings):
    module = sa.compile(ENCODINGS + "".join(_function(n, *kernel[:2], encodings) for n, kernel in enumerate(KERNELS)))
    for number, (_, body, expected) in enumerate(KERNELS):
        result = module[f"f{number}"](A, X if expected.ndim == 2 else X[0])
        np.testing.assert_array_equal(result.todense() if encodings[0] else result, expected, body)


def test_an_absent_zero_annihilates_an_infinite_output():
    module = sa.compile(ENCODINGS + _function(0, "i, j", "%y = arith.mulf %a, %x : f64", ("", "")))
    np.testing.assert_array_equal(module.f0(A, X * np.inf), np.where(A, np.copysign(np.inf, A), 0))


def test_an_unordered_input_meets_a_body_that_reads_an_empty_output():
    module = sa.compile(f"""{ENCODINGS} !S = tensor<3xf64, #SV>
    !U = tensor<3xf64, #sparse_tensor.encoding<{{map = (i) -> (i : compressed(nonordered))}}>>
    func.func @f(%u: !U) -> !S {{
      %e = tensor.empty() : !S
      %r = linalg.map ins(%u : !U) outs(%e : !S) (%a: f64, %x: f64) {{
        %y = arith.subf %a, %x : f64 linalg.yield %y : f64 }}
      return %r : !S }}""")
    assert module.f(A[0]).todense().tolist() == A[0].tolist()


@pytest.mark.parametrize("seed", [*range(12), 48, 101, 462])
def test_a_random_body_gives_what_it_gives_on_dense_tensors(seed, capfd):
    sparse, dense = random_twins(seed)
    assert_same_numbers(output_of(sparse, capfd), output_of(dense, capfd), sparse)


@pytest.mark.parametrize(
    "levels",
    [
        "i : dense, j : compressed",
        "i : compressed(nonunique), j : singleton",
        "i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense",
    ],
)
def test_an_output_that_is_converted_to_be_read_keeps_its_encoding(levels):
    module = sa.compile(f"""{ENCODINGS} !A = tensor<4x4xf64, #CSC>
    !X = tensor<4x4xf64, #sparse_tensor.encoding<{{map = (i, j) -> ({levels})}}>>
    #same = affine_map<(i, j) -> (i, j)>
    func.func @f(%a: !A, %b: !A, %x: !X) -> !X {{
      %r = linalg.generic {{indexing_maps = [#same, #same, #same], iterator_types = ["parallel", "parallel"]}}
        ins(%a, %b : !A, !A) outs(%x : !X) {{ ^bb0(%p: f64, %q: f64, %o: f64):
        %t = arith.mulf %p, %q : f64  %s = arith.addf %o, %t : f64  linalg.yield %s : f64 }} -> !X
      return %r : !X }}""")
    a, x = np.triu(np.arange(16.0).reshape(4, 4)), np.eye(4, k=-1)
    assert module.f(a, a + a, x).todense().tolist() == (x + 2 * a * a).tolist()


HUGE = """!D = tensor<1000000x1000000xf64>  !A = tensor<1000000x1000000xf64, #DCSR>
    !Z = tensor<1000000x1000000xcomplex<f64>, #DCSR>  #same = affine_map<(i, j) -> (i, j)>"""
ZEROS = [
    """%r = linalg.generic {indexing_maps = [affine_map<(i, j) -> ()>, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%f0 : f64) outs(%a : !A) { ^bb0(%x: f64, %o: f64): linalg.yield %x : f64 } -> !A""",
    "%z = arith.constant 0 : i32 %r = linalg.fill ins(%z : i32) outs(%a : !A) -> !A",
    "%z = arith.constant dense<0.0> : !D %r = sparse_tensor.convert %z : !D to !A",
    "%r = tensor.splat %f0 : !A",
    "%r = tensor.generate { ^bb0(%i: index, %j: index): tensor.yield %f0 : f64 } : !A",
]
TWOS = [
    "%t = arith.constant dense<2.0> : !D",
    "%t = tensor.splat %f2 : !D",
    """%u = arith.constant dense<2.0> : tensor<1000000000000xf64>
      %t = tensor.expand_shape %u [[0, 1]] output_shape [1000000, 1000000] : tensor<1000000000000xf64> into !D""",
    "%u = tensor.empty() : !D %t = linalg.fill ins(%f2 : f64) outs(%u : !D) -> !D",
    """%s = arith.constant dense<2.0> : tensor<f64> %u = tensor.empty() : !D
      %t = linalg.broadcast ins(%s : tensor<f64>) outs(%u : !D) dimensions = [0, 1]""",
]


def test_constants_of_a_trillion_cells_are_folded(capfd):
    body = """%d = arith.constant sparse<[[3, 4]], [5.0]> : !D  %a = sparse_tensor.convert %d : !D to !A
      %e = tensor.empty() : !A  %w = tensor.empty() : !Z  %nought = complex.constant [0.0, 0.0] : complex<f64>
      %filled = linalg.fill ins(%nought : complex<f64>) outs(%w : !Z) -> !Z
      %count = sparse_tensor.number_of_entries %filled : !Z vector.print %count : index"""
    count = "%n = sparse_tensor.number_of_entries %r : !A vector.print %n : index"
    twice = """%p = linalg.mul ins(%a, %t : !A, !D) outs(%e : !A) -> !A
      %r = linalg.mul ins(%t, %p : !D, !A) outs(%e : !A) -> !A
      %x = tensor.extract %r[%c3, %c4] : !A vector.print %x : f64"""
    in_sparse = """%t = arith.constant dense<2.0> : !A  %u = linalg.fill ins(%f2 : f64) outs(%e : !A) -> !A
      %p = arith.mulf %t, %a : !A  %r = arith.mulf %p, %u : !A
      %x = tensor.extract %r[%c3, %c4] : !A vector.print %x : f64"""
    steps = [*(f"{ops} {count}" for ops in ZEROS), *(f"{ops} {twice}" for ops in TWOS), in_sparse]
    body += "".join(f"\nscf.execute_region {{ {step} scf.yield }}" for step in steps)
    assert output_of(in_main(body, HUGE), capfd).split() == ["0"] * (1 + len(ZEROS)) + ["20"] * (len(TWOS) + 1)


def test_a_folded_operand_still_has_its_size_checked():
    module = sa.compile(f"""{ENCODINGS} !S = tensor<?xf64, #SV>
    func.func @f(%s: !S, %x: f64, %n: index) -> !S {{
      %t = tensor.splat %x[%n] : tensor<?xf64>
      %r = linalg.mul ins(%s, %t : !S, tensor<?xf64>) outs(%s : !S) -> !S
      return %r : !S }}""")
    assert module.f(A[0], 2.0, 3).todense().tolist() == [6, 0, -4]
    with pytest.raises(ValueError, match="differ in size"):
        module.f(A[0], 2.0, 4)


@pytest.mark.parametrize(
    ("element", "numbers"), [("i2", [1, -2, 0, -1]), ("i4", [1, -8, 7, 4]), ("i12", [9, -2048, 0, 4])]
)
def test_a_vector_of_an_odd_width_keeps_its_elements(element, numbers, capfd):
    body = f"""%v = arith.constant dense<{numbers}> : !V  vector.print %v : !V
      %m = memref.alloca() : memref<4x{element}>  vector.store %v, %m[%c0] : memref<4x{element}>, !V
      %w = vector.load %m[%c0] : memref<4x{element}>, !V
      %s = vector.shuffle %w, %v [3, 2, 5, 4] : !V, !V  %t = arith.ori %s, %s : !V  vector.print %t : !V"""
    expected = "".join(f"( {', '.join(map(str, x))} )\n" for x in (numbers, numbers[::-1]))
    assert output_of(in_main(body, f"!V = vector<4x{element}>"), capfd) == expected

"""A sparse tensor in each place where an op takes or gives a tensor: it gives NumPy's values, or is refused there."""

import numpy as np
import pytest
from running import in_main, output_of

from sparsa.errors import CompileError

A = np.array([[0.0, 3, 0, -2], [0, 0, 0, 0], [5, 0, 0, 1]])
ENCODINGS = {
    "csc": "(i, j) -> (j : dense, i : compressed)",
    "duplicates": "(i, j) -> (i : compressed(nonunique), j : singleton(nonunique))",
}
DEFINITIONS = """
    !D = tensor<3x4xf64>  !S = tensor<3x4xf64, #E>  !M = memref<3x4xf64>
    #LIST = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton(nonunique))}>
    #rows = {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
             iterator_types = ["parallel", "parallel"]}
    func.func private @printMemref2dF64(!S)"""
# The entry 3 is listed as 1.5 twice.
OPERANDS = """
    %p = arith.constant dense<[0, 5]> : tensor<2xindex>
    %k = arith.constant dense<[[0, 1], [0, 1], [0, 3], [2, 0], [2, 3]]> : tensor<5x2xindex>
    %w = arith.constant dense<[1.5, 1.5, -2.0, 5.0, 1.0]> : tensor<5xf64>
    %list = sparse_tensor.assemble (%p, %k), %w
      : (tensor<2xindex>, tensor<5x2xindex>), tensor<5xf64> to tensor<3x4xf64, #LIST>
    %a = sparse_tensor.convert %list : tensor<3x4xf64, #LIST> to !S
    %ones = arith.constant dense<1.0> : !D  %e = tensor.empty() : !S  %true = arith.constant true"""


def _with(array, key, value):
    array = np.array(array, float)
    array[key] = value
    return array


_PAD = "low[1, 0] high[0, 1] { ^bb0(%i: index, %j: index): tensor.yield %fX : f64 } : !S to"
_FROM_MEMREF = "%r = bufferization.to_tensor %m : !M to !D"
_PLACES = "%i = arith.constant dense<[[2], [0]]> : tensor<2x1xindex>"
# For each case: ops that end in %r, its type, and its values.
CASES = {
    "cast": ("%r = tensor.cast %a : !S to !D", "!D", A),
    "unranked": ("%u = tensor.cast %a : !S to tensor<*xf64> %r = tensor.cast %u : tensor<*xf64> to !S", "!S", A),
    "bitcast": (
        "%b = tensor.bitcast %a : !S to tensor<3x4xi64, #E> %r = tensor.bitcast %b : tensor<3x4xi64, #E> to !S",
        "!S",
        A,
    ),
    "bitcast to dense": (
        "%b = tensor.bitcast %a : !S to tensor<3x4xi64> %r = tensor.bitcast %b : tensor<3x4xi64> to !S",
        "!S",
        A,
    ),
    "convert elements": (
        "%b = sparse_tensor.convert %a : !S to tensor<3x4xi32> %r = arith.sitofp %b : tensor<3x4xi32> to !D",
        "!D",
        A,
    ),
    "collapse": ("%r = tensor.collapse_shape %a [[0, 1]] : !S into tensor<12xf64>", "tensor<12xf64>", A.ravel()),
    "expand": (
        "%r = tensor.expand_shape %a [[0], [1, 2]] output_shape [3, 2, 2] : !S into tensor<3x2x2xf64>",
        "tensor<3x2x2xf64>",
        A.reshape(3, 2, 2),
    ),
    "reshape": (
        """%h = arith.constant dense<[6, 2]> : tensor<2xindex>
        %s = sparse_tensor.convert %h : tensor<2xindex> to tensor<2xindex, #SV>
        %r = tensor.reshape %a(%s) : (!S, tensor<2xindex, #SV>) -> tensor<6x2xf64, #CSR>""",
        "tensor<6x2xf64, #CSR>",
        A.reshape(6, 2),
    ),
    "concat": ("%r = tensor.concat dim(0) %a, %ones : (!S, !D) -> tensor<6x4xf64>", "tensor<6x4xf64>", [A, A * 0 + 1]),
    "concatenate": (
        "%r = sparse_tensor.concatenate %a, %a {dimension = 0 : index} : !S, !S to tensor<6x4xf64, #CSR>",
        "tensor<6x4xf64, #CSR>",
        [A, A],
    ),
    "extract": ("%x = tensor.extract %a[%c0, %c1] : !S %r = tensor.splat %x : !S", "!S", A * 0 + 3),
    "slice": ("%r = tensor.extract_slice %a[0, 1][1, 3][1, 1] : !S to tensor<3xf64>", "tensor<3xf64>", A[0, 1:]),
    "scalar slice": ("%r = tensor.extract_slice %a[0, 1][1, 1][1, 1] : !S to tensor<f64>", "tensor<f64>", 3),
    "insert_slice": ("%r = tensor.insert_slice %a into %ones[0, 0][3, 4][1, 1] : !S into !D", "!D", A),
    "insert_slice into": (
        """%s = arith.constant dense<[7.0, 0.0]> : tensor<2xf64>
        %r = tensor.insert_slice %s into %a[0, 2][1, 2][1, 1] : tensor<2xf64> into !S""",
        "!S",
        _with(A, (0, slice(2, 4)), [7, 0]),
    ),
    "gather": (
        f"{_PLACES} %r = tensor.gather %a[%i] gather_dims([0]) : (!S, tensor<2x1xindex>) -> tensor<2x4xf64, #E>",
        "tensor<2x4xf64, #E>",
        A[[2, 0]],
    ),
    "scatter": (
        f"""{_PLACES} %s = tensor.splat %f4 : tensor<2x3xf64, #E>
        %r = tensor.scatter %s into %a[%i] scatter_dims([1]) unique
          : (tensor<2x3xf64, #E>, !S, tensor<2x1xindex>) -> !S""",
        "!S",
        _with(A, (slice(None), [2, 0]), 4),
    ),
    "from_elements": ("%r = tensor.from_elements %f0, %f2 : tensor<1x2xf64, #E>", "tensor<1x2xf64, #E>", [0, 2]),
    "generate": (
        """%r = tensor.generate { ^bb0(%i: index, %j: index):
          %x = tensor.extract %a[%i, %j] : !S tensor.yield %x : f64 } : !S""",
        "!S",
        A,
    ),
    **{
        f"pad {name} with {fill}": (
            f"%r = tensor.pad %a {_PAD.replace('X', str(fill))} {type}",
            type,
            np.pad(A, [(1, 0), (0, 1)], constant_values=fill),
        )
        for name, type in (("dense", "tensor<4x5xf64>"), ("sparse", "tensor<4x5xf64, #E>"))
        for fill in (0, 2)
    },
    "splat": ("%r = tensor.splat %f9 : !S", "!S", A * 0 + 9),
    "constant": ("%r = arith.constant dense<2.0> : !S", "!S", A * 0 + 2),
    "fill": ("%r = linalg.fill ins(%f2 : f64) outs(%a : !S) -> !S", "!S", A * 0 + 2),
    "copy": ("%r = bufferization.alloc_tensor() copy(%a) : !S", "!S", A),
    "materialize": ("%r = bufferization.materialize_in_destination %a in %ones : (!S, !D) -> !D", "!D", A),
    "materialize in sparse": (
        "%r = bufferization.materialize_in_destination %ones in %a : (!D, !S) -> !S",
        "!S",
        A * 0 + 1,
    ),
    "materialize in memref": (
        f"""%m = memref.alloca() : !M
        bufferization.materialize_in_destination %a in writable %m : (!S, !M) -> () {_FROM_MEMREF}""",
        "!D",
        A,
    ),
    "to_buffer": (f"%m = bufferization.to_buffer %a : !S to !M {_FROM_MEMREF}", "!D", A),
    "to unranked buffer": (
        f"""%u = bufferization.to_buffer %a : !S to memref<*xf64>
        %m = memref.cast %u : memref<*xf64> to !M {_FROM_MEMREF}""",
        "!D",
        A,
    ),
    "to_tensor": ("%m = bufferization.to_buffer %a : !S to !M %r = bufferization.to_tensor %m : !M to !S", "!S", A),
    "constant in a body": (
        """%r = linalg.generic #rows ins(%a : !S) outs(%e : !S) { ^bb0(%x: f64, %o: f64):
          %t = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf64> %j = linalg.index 1 : index
          %y = tensor.extract %t[%j] : tensor<4xf64> %z = arith.mulf %x, %y : f64 linalg.yield %z : f64 } -> !S""",
        "!S",
        A * [1, 2, 3, 4],
    ),
    "count and vector in a body": (
        """%r = linalg.generic #rows ins(%ones : !D) outs(%a : !S) { ^bb0(%x: f64, %o: f64):
          %n = sparse_tensor.lvl %list, %c1 : tensor<3x4xf64, #LIST>  %l = arith.index_cast %n : index to i32
          %f = arith.sitofp %l : i32 to f64  %t = vector.from_elements %o, %f : vector<2xf64>
          %u = arith.mulf %t, %t : vector<2xf64>
          %y = vector.reduction <add>, %u : vector<2xf64> into f64 linalg.yield %y : f64 } -> !S""",
        "!S",
        A * A + 16,
    ),
    "two results": (
        """%q, %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>,
          affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
          ins(%a : !S) outs(%e, %ones : !S, !D) {
          ^bb0(%x: f64, %o: f64, %n: f64): %y = arith.mulf %x, %n : f64 linalg.yield %x, %y : f64, f64 } -> (!S, !D)""",
        "!D",
        A,
    ),
    "map": ("%r = linalg.map { math.exp } ins(%a : !S) outs(%e : !S)", "!S", np.exp(A)),
    "reduce": (
        """%s = tensor.splat %f2 : tensor<3xf64, #SV>
        %r = linalg.reduce { arith.minimumf } ins(%a : !S) outs(%s : tensor<3xf64, #SV>) dimensions = [1]""",
        "tensor<3xf64, #SV>",
        A.min(1),
    ),
    "transpose": (
        """%t = tensor.splat %f1 : tensor<4x3xf64>
        %r = linalg.transpose ins(%a : !S) outs(%t : tensor<4x3xf64>) permutation = [1, 0]""",
        "tensor<4x3xf64>",
        A.T,
    ),
    "broadcast": (
        """%t = tensor.empty() : tensor<2x3x4xf64>
        %r = linalg.broadcast ins(%a : !S) outs(%t : tensor<2x3x4xf64>) dimensions = [0]""",
        "tensor<2x3x4xf64>",
        [A, A],
    ),
    "arithmetic": ("%r = arith.mulf %a, %a : !S", "!S", A * A),
    "comparison": (
        "%b = arith.cmpf oge, %a, %e : !S %r = arith.uitofp %b : tensor<3x4xi1, #E> to !S",
        "!S",
        A >= 0,
    ),
    "select": ("%r = arith.select %true, %a, %e : !S", "!S", A),
    "index_switch": (
        "%r = scf.index_switch %c1 -> !S case 1 { scf.yield %a : !S } default { scf.yield %e : !S }",
        "!S",
        A,
    ),
    "forall": (
        """%r = scf.forall (%i) in (1) shared_outs(%o = %a) -> !S { %s = tensor.splat %f2 : tensor<4xf64, #SV>
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %s into %o[1, 0][1, 4][1, 1] : tensor<4xf64, #SV> into !S } }""",
        "!S",
        _with(A, 1, 2),
    ),
    "vector.gather": (
        """%i = arith.constant dense<[1, 2]> : vector<2xindex> %m = arith.constant dense<true> : vector<2xi1>
        %z = arith.constant dense<9.0> : vector<2xf64> %t = tensor.empty() : tensor<2xf64>
        %g = vector.gather %a[%c0, %c0][%i], %m, %z
          : !S, vector<2xindex>, vector<2xi1>, vector<2xf64> into vector<2xf64>
        %r = vector.transfer_write %g, %t[%c0] : vector<2xf64>, tensor<2xf64>""",
        "tensor<2xf64>",
        A[0, 1:3],
    ),
}


REFUSED = {
    "takes no sparse tensor": "call @printMemref2dF64(%a) : (!S) -> ()",
    "without an encoding": """%s = sparse_tensor.convert %w : tensor<5xf64> to tensor<5xf64, #SV>
        %r = sparse_tensor.assemble (%p, %k), %s
        : (tensor<2xindex>, tensor<5x2xindex>), tensor<5xf64, #SV> to tensor<3x4xf64, #LIST>""",
    "cannot compute a tensor": """%r = linalg.generic #rows ins(%a : !S) outs(%e : !S) { ^bb0(%x: f64, %o: f64):
        %t = tensor.splat %x : tensor<f64> %y = tensor.extract %t[] : tensor<f64> linalg.yield %y : f64 } -> !S
        sparse_tensor.print %r : !S""",
    "on unranked types": """%m = memref.alloca() : !M %u = memref.cast %m : !M to memref<*xf64>
        bufferization.materialize_in_destination %a in writable %u : (!S, memref<*xf64>) -> ()""",
    "on a sparse tensor": """%z = arith.constant dense<2.0> : vector<2xf64>
        %r = vector.transfer_write %z, %a[%c0, %c0] : vector<2xf64>, !S""",
}


def _printing(ops, type, values):
    """Ops that print the elements of %r, in a region of their own."""
    shape = {"!S": "3x4x", "!D": "3x4x"}.get(type) or type.removeprefix("tensor<").partition("f64")[0]
    origin = ", ".join(["%c0"] * shape.count("x"))
    return f"""scf.execute_region {{ {ops}
      %v = vector.transfer_read %r[{origin}], %f0 : {type}, vector<{shape}f64>
      vector.print %v : vector<{shape}f64> scf.yield }}"""


def _program(encoding, *bodies):
    before = f"#E = #sparse_tensor.encoding<{{map = {encoding}}}> {DEFINITIONS}"
    return in_main("\n".join([OPERANDS, *bodies]), before)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_op_takes_a_sparse_tensor(encoding, capfd):
    lines = output_of(_program(ENCODINGS[encoding], *(_printing(*case) for case in CASES.values())), capfd).splitlines()
    for (name, (*_, values)), line in zip(CASES.items(), lines, strict=True):
        printed = np.array(line.translate(str.maketrans("(),", "   ")).split(), float)
        np.testing.assert_allclose(printed, np.ravel(values), rtol=1e-5, err_msg=name)


@pytest.mark.parametrize("cause", REFUSED)
def test_any_other_op_refuses_it_at_its_place(cause, capfd):
    with pytest.raises(CompileError, match=rf"program.mlir:\d+:\d+: .*{cause}"):
        output_of(_program(ENCODINGS["csc"], REFUSED[cause]), capfd)

"""A store through a sparse tensor's buffers takes effect, or is refused at its place."""

import pytest
from running import in_main, output_of

from sparsa.errors import CompileError

BEFORE = """!V = tensor<2xf64, #SV>  !M = memref<?xf64>
  func.func @put(%m: !M) { %c0 = arith.constant 0 : index %x = arith.constant 7.0 : f64
    memref.store %x, %m[%c0] : !M return }
  func.func @overwrite(%t: !V) -> !V {
    %m = sparse_tensor.values %t : !V to !M call @put(%m) : (!M) -> () return %t : !V }
  func.func private @printMemrefInd(memref<*xindex>)"""
START = """%d = arith.constant dense<[1.0, 0.0]> : tensor<2xf64> %t = sparse_tensor.convert %d : tensor<2xf64> to !V
  %true = arith.constant true"""
STORE = "%m = sparse_tensor.values %t : !V to !M call @put(%m) : (!M) -> ()"
CALL = "%u = func.call @overwrite(%t) : (!V) -> !V"
COORDINATES = "%k = sparse_tensor.coordinates %t {level = 0 : index} : !V to memref<?xindex>"


def _shown(name):
    return f"{name}0 = tensor.extract {name}[%c0] : !V vector.print {name}0 : f64"


@pytest.mark.parametrize(
    ("body", "printed"),
    [
        (f"{STORE} {_shown('%t')}", "7"),
        (f"{_shown('%t')} {CALL} {_shown('%u')} bufferization.dealloc_tensor %t : !V", "1 7"),
        (f"%a = arith.negf %t : !V {STORE} %b = math.absf %a : !V {_shown('%b')}", "1"),
        (f"%s = tensor.splat %f2 : !V {STORE.replace('%t', '%s')} %b = arith.mulf %s, %t : !V {_shown('%b')}", "7"),
    ],
    ids=["through a callee's memref", "returned", "after a kernel", "into a splat"],
)
def test_a_store_into_the_values_takes_effect(body, printed, capfd):
    assert output_of(in_main(f"{START} {body}", BEFORE), capfd).split() == printed.split()


@pytest.mark.parametrize(
    "body",
    [
        f"{CALL} {_shown('%t')}",
        f"%m = sparse_tensor.values %t : !V to !M {CALL} %x = memref.load %m[%c0] : !M",
        f"scf.for %i = %c0 to %c2 step %c1 {{ {CALL} }}",
        f"%s = arith.select %true, %t, %t : !V {STORE.replace('%t', '%s')} {_shown('%t')}",
    ],
    ids=["read later", "through an earlier memref", "in a loop", "selected"],
)
def test_a_store_that_another_name_would_miss_is_refused(body, capfd):
    with pytest.raises(CompileError, match=r"mlir:12:5: .*still used under another name(.|\n)*passes it on here"):
        output_of(in_main(f"{START} {body}", BEFORE), capfd)


@pytest.mark.parametrize(
    "store",
    [
        "memref.store %c1, %k[%c0] : memref<?xindex>",
        """%n = memref.cast %k : memref<?xindex> to memref<1xindex>
        linalg.fill ins(%c1 : index) outs(%n : memref<1xindex>)""",
    ],
)
def test_coordinates_are_read_only(store, capfd):
    with pytest.raises(CompileError, match="coordinates', which is read-only"):
        output_of(in_main(f"{START} {COORDINATES} {store}", BEFORE), capfd)


def test_coordinates_may_be_passed_to_a_function_that_reads_them(capfd):
    body = "%n = memref.cast %k : memref<?xindex> to memref<*xindex> call @printMemrefInd(%n) : (memref<*xindex>) -> ()"
    assert output_of(in_main(f"{START} {COORDINATES} {body}", BEFORE), capfd).endswith("[0]\n")

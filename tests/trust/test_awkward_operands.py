"""NumPy arrays of any strides, alignment, byte order and ownership, wherever an array can come in."""

import numpy as np
import pytest
import scipy.sparse as sp
from support import assert_equals, random_dense

import sparsa as sa


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


VIEWS = {
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "backward": lambda x: x[::-1].copy()[::-1],
    "by columns": np.asfortranarray,
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned": lambda x: np.frombuffer(bytearray(b"." + x.tobytes()), x.dtype, offset=1).reshape(x.shape),
    "in a record": lambda x: np.rec.fromarrays([np.zeros(x.shape, "i1"), x]).view(np.ndarray)["f1"],
    "read-only": read_only,
    "a subclass": lambda x: x.view(np.memmap),
}
DENSE = random_dense(np.random.default_rng(0), (7, 7), 0.5)
CSR = sp.csr_array(DENSE)
PROGRAM = """
    func.func @f(%x: tensor<?x?xf64>, %i: index) -> (f64, tensor<?x?xf64>) {
      %c1 = arith.constant 1 : index  %v = tensor.extract %x[%i, %c1] : tensor<?x?xf64>
      %y = tensor.insert %v into %x[%c1, %i] : tensor<?x?xf64>  return %v, %y : f64, tensor<?x?xf64> }
"""


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_as_inputs(view):
    A, x, picked = sa.asarray(CSR), np.arange(49.0).reshape(7, 7), np.array([5, 1, 5])
    assert_equals(A @ view(x), DENSE @ x)
    assert_equals(sa.jit(lambda a, b: a * b)(A, view(x)), DENSE * x)
    assert_equals(A[view(picked)], DENSE[picked])
    assert_equals(A.with_values(view(CSR.data * 2)), DENSE * 2)
    assert_equals(sa.asarray(view(DENSE)), DENSE)
    assert_equals(
        sa.assemble([*map(view, (CSR.indptr, CSR.indices))], view(CSR.data), shape=(7, 7), format="csr"), DENSE
    )
    assert_equals(sa.from_coords(view(np.array(CSR.nonzero())), view(CSR.data), (7, 7), "csr"), DENSE)
    value, changed = sa.compile(PROGRAM).f(given := view(x.copy()), 3)
    assert value == changed[1, 3] == x[3, 1] and (given == x).all()


@pytest.mark.parametrize("name", [name for name in VIEWS if name != "read-only"])
def test_as_outputs_that_overlap_an_input(name):
    A, x = sa.asarray(CSR), np.arange(49.0).reshape(7, 7)
    for place in (lambda y: y, np.transpose, np.flipud):
        out = place(operand := VIEWS[name](x.copy()))
        assert sa.matmul(A, operand, out=out) is out
        np.testing.assert_array_equal(out, DENSE @ x)


def test_an_output_that_is_the_sparse_operands_values():
    source = CSR.copy()
    A = sa.asarray(source, copy=False)
    np.testing.assert_array_equal(sa.matmul(A, np.ones(7), out=source.data[-7:]), DENSE.sum(axis=1))


def test_a_broadcast_input_and_a_read_only_output():
    A = sa.asarray(CSR)
    assert_equals(A @ np.broadcast_to(np.arange(7.0), (7, 7)), DENSE @ np.tile(np.arange(7.0), (7, 1)))
    with pytest.raises(ValueError, match="read-only"):
        sa.matmul(A, np.ones(7), out=read_only(np.ones(7)))


def test_booleans_of_any_byte():
    """NumPy takes every byte but 0 as true."""
    flags = np.array([0, 1, 2, 255, 0, 128, 4], np.uint8).view(bool)
    assert_equals(sa.asarray(CSR) @ flags, DENSE @ (flags != False))  # noqa: E712
    assert sa.asarray(flags).sum() == 5

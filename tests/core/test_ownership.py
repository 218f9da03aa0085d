"""An array owns its buffers: nothing that the caller does to its own memory afterwards changes it."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from support import assert_equals, random_dense

import sparsa as sa

DENSE = random_dense(np.random.default_rng(0), (6, 6), 0.5)
ELL = "(i, j) -> (i : dense, j : ell[4])"


def buffers_of(result):
    if isinstance(result, tuple | list):
        return [buffer for part in result for buffer in buffers_of(part)]
    if sp.issparse(result):
        return [result.data, *(result.coords if result.format == "coo" else (result.indptr, result.indices))]
    return list(result._buffers) if isinstance(result, sa.SparseArray) else [result]


def shares(left, right):
    return any(np.shares_memory(x, y) for x in buffers_of(left) for y in buffers_of(right))


KEEPING = {
    "asarray": lambda S, A: sa.asarray(S),
    "asarray with a dtype": lambda S, A: sa.asarray(S, dtype="f4"),
    "asarray with a fill": lambda S, A: sa.asarray(S, fill_value=1),
    "optimize": lambda S, A: sa.optimize(S),
    "transpose": lambda S, A: sa.transpose(S),
    "reshape": lambda S, A: sa.reshape(S, S.shape),
    "real": lambda S, A: sa.real(S),
    "astype": lambda S, A: sa.astype(S, "f4"),
    "split": lambda S, A: sa.split(S, 1),
    "concatenate": lambda S, A: sa.concatenate([S]),
    "power": lambda S, A: sa.matrix_power(S, 1),
    "einsum": lambda S, A: sa.einsum("ij,j->ij", S, np.ones(6)),
    "mask": lambda S, A: sa.matmul(DENSE, DENSE, mask=S),
    "find": lambda S, A: sa.find(S),
    "operator": lambda S, A: sa.asarray(2.0) * S,
    "protocol": lambda S, A: np.broadcast_arrays(A, S),
    "jit": lambda S, A: sa.jit(lambda x: x * 2)(S),
    "captured": lambda S, A: sa.jit(lambda x: sa.einsum("ij,j->ij", S, x))(np.ones(6)),
}


@pytest.mark.parametrize("operation", KEEPING.values(), ids=KEEPING)
def test_no_result_keeps_a_scipy_operand(operation):
    source = sp.csr_array(DENSE)
    assert not shares(operation(source, sa.asarray(DENSE)), source)


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr"])
def test_scipy_may_change_its_matrix_afterwards(format):
    source = sp.csr_array(DENSE).asformat(format)
    doubled = sa.asarray(source) * 2
    source.data[0] = 0
    source.eliminate_zeros()
    np.testing.assert_array_equal(doubled.todense(), DENSE * 2)


def test_an_operand_that_the_result_cannot_keep_is_not_copied(monkeypatch):
    source, ours, x = sp.csr_array(DENSE), sa.asarray(DENSE), np.arange(6.0)
    monkeypatch.setattr("sparsa.array.ownership.copied", None)
    np.testing.assert_array_equal(sa.matmul(source, x), DENSE @ x)
    np.testing.assert_array_equal(sa.sum(source, axis=0), DENSE.sum(axis=0))
    assert_equals(ours @ source, DENSE @ DENSE)
    assert_equals(sa.vstack([source, source]), np.vstack([DENSE, DENSE]))
    assert_equals(sa.asarray(source, "csc"), DENSE)
    assert_equals(ours.with_values(source.data.tolist()), DENSE)


CONSTRUCTORS = {
    "asarray": lambda S, **copy: sa.asarray(S, **copy),
    "assemble": lambda S, **copy: sa.assemble([[0, S.nnz], *S.coords], S.data, shape=S.shape, format="coo", **copy),
    "from_coords": lambda S, **copy: sa.from_coords(S.coords, S.data, S.shape, **copy),
    "with_values": lambda S, **copy: sa.asarray(S).with_values(S.data, **copy),
    "padded": lambda S, **copy: sa.asarray(S, ELL).with_values(S.data, **copy),
}


@pytest.mark.parametrize("make", CONSTRUCTORS.values(), ids=CONSTRUCTORS)
@pytest.mark.parametrize("size", [6, 400])
def test_only_copy_false_shares(make, size):
    dense = random_dense(np.random.default_rng(size), (size, size), 0.5)
    source = sp.coo_array(dense)
    owners, sharer = [make(source), make(source, copy=True)], make(source, copy=False)
    owners.append(sharer.with_values(sharer.values))
    source.data *= 2
    for array in owners:
        np.testing.assert_array_equal(array.todense(), dense)
    np.testing.assert_array_equal(sharer.todense(), dense * 2)
    assert not shares(owners[:2], source)


def test_copy_false_raises_where_it_cannot_share():
    A, rows, ones = sa.asarray(np.eye(3)), np.arange(3), np.ones(3)
    for attempt in (
        lambda: A.with_values([1.0, 2, 3], copy=False),
        lambda: A.with_values(np.ones(6)[::2], copy=False),
        lambda: A.with_values(ones.astype(">f8"), copy=False),
        lambda: A.asformat(sa.bsr(2, 2)).with_values(np.ones(8), copy=False),
        lambda: sa.from_coords([rows[::-1].copy()], ones, copy=False),
        lambda: sa.from_coords([rows, rows], ones, format="csr", copy=False),
        lambda: sa.from_coords([rows], ones, dtype="f4", copy=False),
        lambda: sa.from_coords([rows], 1.0, copy=False),
        lambda: sa.assemble([np.arange(4), rows.astype("i2")], ones, shape=(3, 3), format="csr", copy=False),
        lambda: sa.asarray(sp.lil_array(np.eye(3)), copy=False),
    ):
        with pytest.raises(ValueError, match="copy=False"):
            attempt()


def test_no_array_keeps_an_ndarray():
    vector, rows, scalar, A = np.arange(1.0, 4), np.arange(3), np.array(2.0), sa.asarray(np.eye(3))
    frozen = vector.view()
    frozen.flags.writeable = False
    results = [
        *(sa.asarray(x, format) for x in (vector, scalar) for format in ("dense", "csf")),
        *(sa.from_coords([rows], vector, format=format) for format in ("coo", "csf", "dense")),
        sa.assemble([], vector, shape=(3,), format="dense"),
        sa.full((), scalar),
        sa.diags(vector),
        sa.diag(vector),
        A.with_values(frozen),
        A.with_values(memoryview(vector)),
        A.stored.map(lambda _: vector),
        A.at[rows, rows].set(vector),
        sa.jit(lambda A, x: A.with_values(x))(A, vector),
        sa.jit(lambda x: sa.from_coords([rows], x, copy=False))(vector),
    ]
    assert [number for number, result in enumerate(results) if shares(result, [vector, rows, scalar])] == []


def test_an_arrays_own_buffers_are_taken_without_a_copy():
    A = sa.asarray(DENSE)
    B = A * 2
    assert np.shares_memory(A.with_values(B.values).values, B.values)
    again = sa.assemble(*A.disassemble(), shape=A.shape, format="csr")
    assert all(map(np.shares_memory, again._buffers, A._buffers))
    assert not shares([A.copy(), sa.asarray(A, dtype="f4", copy=True)], A)
    assert not np.shares_memory(A.with_values(B.values, copy=True).values, B.values)


@pytest.mark.parametrize("format", ["csr", "coo", ELL, "(i, j) -> (i : batch, j : compressed)"])
def test_values_and_buffers_are_read_only(format):
    A = sa.asarray(DENSE, format)
    with pytest.raises(ValueError, match="read-only"):
        A.values *= 2
    levels, values = A.disassemble()
    for buffer in (A.values, values, *levels):
        with pytest.raises(ValueError, match="WRITEABLE"):
            buffer.flags.writeable = True
    for column in sa.find(A):
        column[...] = 0
    assert_equals(A, DENSE)


@pytest.mark.parametrize("format", ["csr", "coo", "dense"])
def test_every_dense_result_is_an_ordinary_ndarray(format):
    A, source = sa.asarray(DENSE, format), sp.csr_array(DENSE)
    dense = [A.todense(), A @ np.ones(6), A[[0, 1], [1, 0]], *sa.find(A), *sa.jit(lambda A: (A @ DENSE, A + DENSE))(A)]
    for result in dense:
        result.flags.writeable = False
        result.flags.writeable = True
    assert not shares(dense, A)
    np.testing.assert_array_equal(source[A.nonzero()], DENSE[DENSE != 0])
    np.testing.assert_array_equal(
        source[sa.asarray(DENSE).argmax(axis=1), np.arange(6)], DENSE[DENSE.argmax(1), range(6)]
    )


def test_no_result_of_a_program_keeps_the_callers_memory():
    module = sa.compile("""
    #CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32}>
    !matrix = tensor<6x6xf64, #CSR>
    func.func @same(%A: !matrix) -> !matrix { return %A : !matrix }
    func.func @pack(%p: tensor<?xi32>, %c: tensor<?xi32>, %v: tensor<?xf64>) -> !matrix {
      %A = sparse_tensor.assemble (%p, %c), %v : (tensor<?xi32>, tensor<?xi32>), tensor<?xf64> to !matrix
      return %A : !matrix
    }
    func.func @both(%x: tensor<6x6xf64>) -> (!matrix, memref<?xf64>) {
      %A = sparse_tensor.convert %x : tensor<6x6xf64> to !matrix
      %v = sparse_tensor.values %A : !matrix to memref<?xf64>
      return %A, %v : !matrix, memref<?xf64>
    }""")
    source = sp.csr_array(DENSE)
    results = [module.same(source), *(module.pack(source.indptr, source.indices, source.data) for _ in range(2))]
    array, values = module.both(DENSE)
    assert not shares([*results, array], [source, values])
    for result in (*results, array):
        assert_equals(result, DENSE)


def test_out_of_band_buffers_stay_the_callers():
    A, handed_out = sa.asarray(DENSE), []
    stream = pickle.dumps(A, 5, buffer_callback=handed_out.append)
    assert len(handed_out) == 3 and all(buffer.raw().readonly for buffer in handed_out)
    received = [bytearray(buffer) for buffer in handed_out]
    loaded = pickle.loads(stream, buffers=received)
    for buffer in received:
        buffer[:] = bytes(len(buffer))
    assert_equals(loaded, DENSE)


def test_functions_pickle_by_their_public_name():
    assert pickle.loads(pickle.dumps(sa.matmul)) is sa.matmul


@pytest.mark.parametrize("format", ["csr", sa.bsr(4, 4), ELL])
def test_traced_values_have_their_length(format):
    A = sa.asarray(DENSE, format)
    count = len(A.values)
    assert sa.jit(lambda A: (A * 2).values.shape)(A) == (count,)
    np.testing.assert_array_equal(sa.jit(lambda A: A.values + np.arange(count))(A), A.values + np.arange(count))
    with pytest.raises(ValueError, match=f"stores {count} values, and 2 are given"):
        sa.jit(lambda A, x: A.with_values(x))(A, np.ones(2))


def test_a_traced_array_shares_no_values_with_another_result():
    B, doubled = sa.jit(lambda A: (A.with_values(doubled := A.values * 2), doubled))(sa.asarray(DENSE))
    doubled[...] = 0
    assert_equals(B, DENSE * 2)


def test_constructors_take_traced_values():
    source = sp.csr_array(DENSE)

    @sa.jit
    def product(coords, positions, values, x):
        listed = sa.from_coords(coords, values * 2, (6, 6), "csr")
        return listed @ x + sa.assemble([positions, coords[1]], values + 0, shape=(6, 6), format="csr") @ x

    for x in (np.arange(6.0), np.ones(6)):
        np.testing.assert_array_equal(product(np.array(source.nonzero()), source.indptr, source.data, x), 3 * DENSE @ x)

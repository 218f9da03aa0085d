import runpy
from pathlib import Path

import numpy as np
import pytest

import sparsa as sa

torch = pytest.importorskip("torch")
st = pytest.importorskip("sparsa.torch")
pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* (beta|invariant)", "ignore:Sparse invariant")


def holey(*shape, dtype=torch.float64, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, dtype=dtype, generator=generator) * (torch.rand(shape, generator=generator) < 0.5)


@pytest.mark.parametrize(
    ("layout", "blocks", "format"),
    [
        ("coo", None, "coo"),
        ("csr", None, "csr"),
        ("csc", None, "csc"),
        ("bsr", (2, 3), "bsr(2, 3)"),
        ("bsc", (2, 3), None),
    ],
)
def test_every_layout_in_and_out(layout, blocks, format):
    dense, options = holey(4, 6), {"layout": getattr(torch, f"sparse_{layout}"), "blocksize": blocks}
    tensor = dense.to_sparse(**options)
    array = sa.asarray(tensor)
    np.testing.assert_array_equal(array.todense(), dense)
    assert torch.equal(array.to_torch().to_dense(), dense)
    if format:
        assert (array.format, array.to_torch().layout) == (format, tensor.layout)
        assert not np.shares_memory(array.values, tensor.values().numpy())
        assert not np.shares_memory(array.values, array.to_torch().values().numpy())
    stacked = torch.stack([dense, -dense.flip(0)])[..., None] * torch.tensor([1, 2])
    np.testing.assert_array_equal(sa.asarray(stacked.to_sparse(**options, dense_dim=1)).todense(), stacked)


def test_uncoalesced_bfloat16_and_strided_tensors():
    tensor = torch.sparse_coo_tensor([[1, 0, 1], [2, 0, 2]], torch.tensor([1, 2, 3], dtype=torch.bfloat16), (2, 3))
    assert torch.equal(sa.asarray(tensor).to_torch().to_dense(), tensor.to_dense())
    assert sa.asarray(torch.eye(3)).format == "csr"


def test_what_would_be_lost_is_refused():
    with pytest.raises(ValueError, match="gradient"):
        sa.asarray(holey(2, 2).to_sparse().requires_grad_())
    with pytest.raises(ValueError, match="fill value"):
        (sa.asarray(np.eye(2)) + 1).to_torch()
    with pytest.raises(ValueError, match="copy=False"):
        sa.asarray(torch.sparse_coo_tensor([[1, 0]], [1.0, 2.0]), copy=False)


@pytest.mark.parametrize(
    ("subscripts", "operands", "dtype"),
    [
        ("ij,jk->ik", ["csr 4 5", "dense 5 3"], torch.float64),
        ("ij,j->i", ["csc 4 5", "dense 5"], torch.complex128),
        ("ij,ik,jk->ij", ["csr 4 5", "dense 4 2", "dense 5 2"], torch.float64),
        ("ij,jk->ik", ["csr 4 5", "csr 5 3"], torch.float64),
        ("ij,ij->", ["coo 4 5", "dcsr 4 5"], torch.float64),
        ("ijk,jr,kr->ir", ["csf 3 4 2", "dense 4 2", "dense 2 2"], torch.float64),
        ("ij,jk->i", ["bsr(2,2) 4 4", "dense 4 3"], torch.float64),
        ("ii,jj->ij", ["csr 4 4", "dense 3 3"], torch.float64),
        ("...j,...j->...", ["csr 4 5", "dense 1 5"], torch.float64),
    ],
)
def test_einsum_and_its_gradients(subscripts, operands, dtype):
    patterns, inputs, dense = [], [], []
    for seed, (format, *shape) in enumerate(map(str.split, operands)):
        dense.append(holey(*map(int, shape), dtype=dtype, seed=seed))
        patterns.append(None if format == "dense" else sa.asarray(dense[-1], format))
        inputs.append((dense[-1] if format == "dense" else torch.tensor(patterns[-1].values)).clone().requires_grad_())

    def function(*tensors):
        given = [x if pattern is None else st.SparseTensor(pattern, x) for pattern, x in zip(patterns, tensors)]
        result = st.einsum(subscripts, *given)
        return result.to_dense() if isinstance(result, st.SparseTensor) else result

    torch.testing.assert_close(function(*inputs), torch.einsum(subscripts, *dense))
    assert torch.autograd.gradcheck(function, inputs)
    if operands == ["csr 4 5", "dense 5 3"]:
        assert torch.autograd.gradgradcheck(function, inputs)


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_gradients_reach_sparse_tensors(layout):
    dense, x = holey(4, 5), holey(5, 3, seed=1).requires_grad_()
    tensor = dense.to_sparse(layout=layout).requires_grad_()
    st.matmul(tensor, x).sum().backward()
    torch.testing.assert_close(tensor.grad.to_dense(), x.sum(dim=1) * (dense != 0))
    torch.testing.assert_close(x.grad, dense.sum(dim=0)[:, None].expand(5, 3))


def test_matmul_with_a_constant():
    dense, x = holey(4, 5), holey(2, 3, 4, seed=1).requires_grad_()
    torch.testing.assert_close(st.matmul(x, sa.asarray(dense)), x @ dense)
    assert torch.autograd.gradcheck(lambda x: st.matmul(x, sa.asarray(dense)), x)
    with pytest.raises(ValueError, match="do not match"):
        st.matmul(sa.asarray(dense), torch.ones(1, 3))


def test_the_graph_network_learns():
    example = runpy.run_path(Path(__file__).parents[2] / "examples/graph_network.py")
    assert example["train"](nodes=2000, communities=4, epochs=20) > 0.8


def test_pytorch_may_transpose_its_tensor_in_place():
    tensor = torch.sparse_coo_tensor([[1], [99]], [2.0], (2, 100), check_invariants=True).coalesce()
    array = sa.asarray(tensor)
    tensor.t_()
    assert [level.tolist() for level in array.disassemble()[0][1:]] == [[1], [99]]


def memory_of(tensor):
    if tensor.layout == torch.strided:
        return [tensor.detach().numpy()]
    indices = [tensor.indices()] if tensor.is_sparse else [tensor.crow_indices(), tensor.col_indices()]
    return [part.detach().numpy() for part in (*indices, tensor.values())]


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_no_result_keeps_a_tensors_storage(layout):
    """PyTorch frees that storage when it sends the tensor to another process."""
    dense = holey(4, 4)
    tensor = dense.to_sparse(layout=layout)
    array, values = sa.asarray(tensor), tensor.values().clone()
    given = st.SparseTensor(array, values)
    sampled, transposed = st.einsum("ij,ij->ij", tensor, dense), st.einsum("ij->ji", given)
    arrays = [array, sa.transpose(tensor), array.with_values(values), given.detach(), sampled.pattern]
    kept = [buffer for x in (*arrays, transposed.pattern) for buffer in x._buffers]
    theirs = [buffer for x in (tensor, dense, values, sampled.values, transposed.values) for buffer in memory_of(x)]
    assert not any(np.shares_memory(x, y) for x in (*kept, sa.transpose(dense)) for y in theirs)
    assert not np.shares_memory(transposed.values.numpy(), values.numpy())
    for attempt in (
        lambda: sa.asarray(tensor, copy=False),
        lambda: array.with_values(values, copy=False),
        lambda: sa.assemble(array.disassemble()[0], values, shape=(4, 4), format=array.format, copy=False),
    ):
        with pytest.raises(ValueError, match="copy=False, but a PyTorch tensor"):
            attempt()


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_constant_may_change_before_the_backward_pass(is_sparse):
    dense, x = holey(4, 5), holey(5, 3, seed=1).requires_grad_()
    constant = dense.to_sparse_csr() if is_sparse else dense.numpy().copy()
    total = st.matmul(constant, x).sum()
    (constant.values() if is_sparse else constant)[...] = 0
    total.backward()
    torch.testing.assert_close(x.grad, dense.sum(dim=0)[:, None].expand(5, 3))

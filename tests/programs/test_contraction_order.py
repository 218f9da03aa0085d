"""A kernel over three or more tensors is split into cheaper ones."""

import numpy as np
import pytest

import sparsa as sa


def contraction(subscripts, formats, element="f64"):
    """A function of the inputs and the dense output. A format is a list of level types, or None."""
    *inputs, result = subscripts.replace("->", ",").split(",")
    loops = ", ".join(sorted(set("".join(inputs))))

    def tensor(own, levels):
        encoding = levels and ", ".join(f"{name} : {level}" for name, level in zip(own, levels))
        suffix = f", #sparse_tensor.encoding<{{map = ({', '.join(own)}) -> ({encoding})}}>" if levels else ""
        return f"tensor<{'?x' * len(own)}{element}{suffix}>"

    types, count, kind = list(map(tensor, [*inputs, result], [*formats, None])), len(inputs), element[0]
    maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(own)})>" for own in [*inputs, result])
    iterators = ", ".join('"parallel"' if loop in result else '"reduction"' for loop in loops.split(", "))
    products = [
        f"%p{n} = arith.mul{kind} %{'x0' if n == 1 else f'p{n - 1}'}, %x{n} : {element}" for n in range(1, count)
    ]
    return f"""func.func @f({", ".join(f"%t{n}: {type}" for n, type in enumerate(types))}) -> {types[-1]} {{
      %r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}
          ins({", ".join(f"%t{n}" for n in range(count))} : {", ".join(types[:-1])}) outs(%t{count} : {types[-1]}) {{
        ^bb0({", ".join(f"%x{n}: {element}" for n in range(count + 1))}):
          {"  ".join(products)}
          %sum = arith.add{kind} %x{count}, %p{count - 1} : {element}
          linalg.yield %sum : {element}
      }} -> {types[-1]}
      return %r : {types[-1]}
    }}"""


CSR = ["dense", "compressed"]


@pytest.mark.parametrize("element", ["f64", "i32"])
@pytest.mark.parametrize(
    ("subscripts", "formats"),
    [
        ("ij,jk,k->i", [CSR, CSR, None]),
        ("ij,jk,kl,lm->im", [CSR, CSR, CSR, None]),
        ("ij,k,l->i", [CSR, None, None]),
        ("ij,jk,ik->", [CSR, CSR, CSR]),
        ("ijk,ja,kb->iab", [["dense", "compressed", "compressed"], None, None]),
    ],
)
def test_values(subscripts, formats, element):
    rng, dtype = np.random.default_rng(0), {"f64": np.float64, "i32": np.int32}[element]
    *inputs, output = subscripts.replace("->", ",").split(",")
    dense = [(rng.integers(-3, 4, [5] * len(own)) * (rng.random([5] * len(own)) < 0.5)).astype(dtype) for own in inputs]
    operands = [x if levels is None else sa.asarray(x) for x, levels in zip(dense, formats)]
    result = sa.compile(contraction(subscripts, formats, element)).f(*operands, np.ones([5] * len(output), dtype))
    np.testing.assert_array_equal(result, np.einsum(subscripts, *dense) + 1)


def test_a_hub_costs_its_entries_and_an_absent_zero_annihilates():
    n, function = 300_000, sa.compile(contraction("ij,jk,k->i", [CSR, CSR, None])).f
    line, zeros = np.arange(n), np.zeros(n, int)
    arrow = sa.from_coords([np.r_[line, zeros[1:]], np.r_[zeros, line[1:]]], 1.0, (n, n), "csr")
    assert function(arrow, arrow, np.ones(n), np.zeros(n))[:2].tolist() == [2 * n - 1, n]
    A, B = sa.asarray([[np.inf, 1.0]]), sa.asarray([[0, 0], [1.0, 2.0]])
    assert function(A, B, np.ones(2), np.zeros(1)).tolist() == [3]


def test_a_splat_is_a_factor_like_any_other():
    n, vector = 300_000, "tensor<?xf64>"
    splat = f"%c0 = arith.constant 0 : index %n = tensor.dim %t3, %c0 : {vector} %t2 = tensor.splat %s[%n] : {vector}"
    text = contraction("ij,jk,k->i", [CSR, CSR, None]).replace(f"%t2: {vector}", "%s: f64")
    line, zeros = np.arange(n), np.zeros(n, int)
    arrow = sa.from_coords([np.r_[line, zeros[1:]], np.r_[zeros, line[1:]]], 1.0, (n, n), "csr")
    result = sa.compile(text.replace("%r =", f"{splat} %r =")).f(arrow, arrow, 2.0, np.zeros(n))
    assert result[:2].tolist() == [4 * n - 2, 2 * n]

"""Questions to the planner: which kernels get vectors, threads and conversions, and which plans are legal."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from random_plans import RandomSearch, tune

import sparsa as sa
from sparsa.backend import target
from sparsa.backend.target import Target
from sparsa.backend.tuning import Tuning
from sparsa.configuration import Options
from sparsa.formats.names import format_name, resolve_format
from sparsa.kernel.kernel import Hints, kernel_of
from sparsa.kernel.legality import why_illegal
from sparsa.kernel.plan import Method, Tail, Threads
from sparsa.kernel.space import Space
from sparsa.mlir.parsing import parse
from sparsa.planner.cross_products import CrossProducts
from sparsa.planner.planner import choose_plan, choose_staging

AVX2 = Target("x86_64-unknown-linux-gnu", "", "+avx2", Tuning())
ELL = "(i, j) -> (i : dense, j : ell[8])"
UNORDERED = "(i, j) -> (i : compressed(nonunique, nonordered), j : singleton(nonordered))"
CCD = "(i, j, k) -> (i : compressed, j : compressed, k : dense)"
BLOCKS_OF_RANK_4 = (
    "(i, j, k, l) -> (i floordiv 6 : dense, j floordiv 6 : compressed, k floordiv 6 : compressed, "
    "l floordiv 6 : compressed, i mod 6 : dense, j mod 6 : dense, k mod 6 : dense, l mod 6 : dense)"
)


def kernel(subscripts, *formats, join="mulf", combine="addf", extent="?", element="f64"):
    """The generic of an einsum. `formats` has those of the inputs and the result, with None for dense."""
    terms = subscripts.replace("->", ",").split(",")
    loops = sorted(set("".join(terms)))
    types = []
    for term, format in zip(terms, formats, strict=True):
        encoding = f", #sparse_tensor.encoding<{resolve_format(format, len(term))}>" if format else ""
        types.append(f"tensor<{f'{extent}x' * len(term)}{element}{encoding}>")
    *inputs, last = range(len(terms))
    body, value = [], "%v0"
    for number in inputs[1:]:
        body.append(f"%t{number} = arith.{join} {value}, %v{number} : {element}")
        value = f"%t{number}"
    if len(terms[-1]) < len(loops):
        body.append(f"%sum = arith.{combine} %v{last}, {value} : {element}")
        value = "%sum"
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(term)})>" for term in terms)
    iterators = ", ".join('"parallel"' if loop in terms[-1] else '"reduction"' for loop in loops)
    sizes = ", ".join(["%n"] * len(terms[-1])) if extent == "?" else ""
    text = f"""func.func @f(%n: index, {", ".join(f"%a{x}: {types[x]}" for x in inputs)}) -> {types[-1]} {{
      %empty = tensor.empty({sizes}) : {types[-1]}
      %r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}
          ins({", ".join(f"%a{x}" for x in inputs)} : {", ".join(types[:-1])}) outs(%empty : {types[-1]}) {{
        ^bb0({", ".join(f"%v{x}: {element}" for x in range(len(terms)))}):
          {" ".join(body)} linalg.yield {value} : {element}
      }} -> {types[-1]}
      return %r : {types[-1]}
    }}"""
    return kernel_of(next(op for op in parse(text).walk() if op.name == "linalg.generic"))


def plan_of(kernel, tuning=AVX2.tuning, **options):
    return choose_plan(kernel, Options(**options), replace(AVX2, tuning=tuning))


def conversions(kernel):
    staging = choose_staging(kernel, Options(), True, AVX2.tuning)
    assert staging.result is None
    return {number: format_name(encoding.with_widths(0, 0)) for number, encoding in staging.inputs.items()}


# Subscripts and formats; then the loop order, the loop in vectors, the unrolled loops, the sink, and the threads.
KERNELS = {
    "spmv": ("ij,j->i", ["csr", None, None], "ij", "j", "", Method.DENSE, "shared"),
    "spmv on DCSR": ("ij,j->i", ["dcsr", None, None], "ij", "j", "", Method.DENSE, "shared"),
    "spmv on ELL": ("ij,j->i", [ELL, None, None], "ij", "i", "", Method.DENSE, "shared"),
    "spmv transposed": ("ij,i->j", ["csr", None, None], "ij", "j", "", Method.DENSE, "private"),
    "spmm": ("ij,jk->ik", ["csr", None, None], "ikj", "k", "j", Method.DENSE, "shared"),
    "spmm on DCSR": ("ij,jk->ik", ["dcsr", None, None], "ikj", "k", "j", Method.DENSE, "shared"),
    "sddmm": ("ij,ik,jk->ij", ["csr", None, None, "csr"], "ijk", "k", "j", Method.SHARED, "shared"),
    "sddmm summed": ("ij,ik,jk->", ["csr", None, None, None], "ijk", "k", "", Method.DENSE, "private"),
    "spgemm": ("ij,jk->ik", ["csr", "csr", "csr"], "ijk", "", "k", Method.EXPAND, "shared"),
    "spgemm on CSC": ("ij,jk->ik", ["csc", "csc", "csc"], "kji", "", "i", Method.EXPAND, "shared"),
    "multiply": ("ij,ij->ij", ["csr", "csr", "csr"], "ij", "", "", Method.APPEND, "shared"),
    "multiply in CSF": ("ijk,ijk->ijk", ["csf", "csf", "csf"], "ijk", "", "", Method.APPEND, "shared"),
    "to csc": ("ij->ij", ["csr", "csc"], "ij", "", "j", Method.SCATTER, "private"),
    "triplets": ("ij->ij", [UNORDERED, "csr"], "ij", "", "i", Method.SCATTER, "private"),
    "row sums": ("ij->i", ["csr", None], "ij", "j", "", Method.DENSE, "shared"),
    "column sums on CSC": ("ij->j", ["csc", None], "ji", "i", "", Method.DENSE, "shared"),
    "scaled rows and columns": ("ij,i,j->ij", ["csr", None, None, "csr"], "ij", "j", "", Method.SHARED, "shared"),
    "mttkrp": ("ijk,jl,kl->il", ["csf", None, None, None], "iljk", "l", "k", Method.DENSE, "shared"),
    "tensor times matrix": ("ijk,kl->ijl", ["csf", None, CCD], "ijlk", "l", "k", Method.APPEND, "shared"),
}


@pytest.mark.parametrize("name", KERNELS)
def test_common_kernels_get_their_fast_forms_and_no_conversion(name):
    subscripts, formats, order, vectors, unrolled, method, threads = KERNELS[name]
    planned = kernel(subscripts, *formats)
    plan, letters = plan_of(planned), "ijkl"
    assert conversions(planned) == {}
    assert "".join(letters[loop] for loop in plan.order) == order
    assert (letters[plan.vectors.variable] if plan.vectors else "") == vectors
    assert "".join(letters[loop] for loop in plan.unrolls) == unrolled
    assert plan.output.method is method
    assert plan.threads.is_private == (threads == "private")


def test_a_sum_of_matrices_is_merged_and_appended():
    plan = plan_of(kernel("ij,ij->ij", "csr", "csr", "csr", join="addf"))
    assert plan.output.method is Method.APPEND and plan.threads and not plan.searched
    assert plan.merges.shares_prefixes and not plan.merges.gallops


def test_an_input_is_converted_only_where_the_orders_conflict():
    assert conversions(kernel("ij,ij->ij", "csr", "csc", "csr", join="addf")) == {1: "csr"}
    assert conversions(replace(kernel("ij,kj->ik", "csr", "csr", "csr"), hints=Hints(narrow=True))) == {1: "csc"}
    assert conversions(kernel("ij,ji->ij", "csr", "csc", "csr")) == {}


def test_a_walk_over_blocks_is_shared_by_the_rows_of_a_block():
    plan = plan_of(replace(kernel("ij,j->i", sa.bsr(4, 4), None, None), hints=Hints(whole_blocks=True)))
    _, row_in_block, _ = plan.space.splits[0]
    assert plan.unrolls[row_in_block].is_whole and plan.unrolls[row_in_block].factor == 4
    assert plan.vectors.keeps_lanes


def staged(subscripts, *formats, whole_blocks=False, **keywords):
    """The kernel once its inputs are converted, with the encoding that its result is built in."""
    planned, may_convert = (
        replace(kernel(subscripts, *formats, **keywords), hints=Hints(whole_blocks=whole_blocks)),
        True,
    )
    while (staging := choose_staging(planned, Options(), may_convert, AVX2.tuning)).inputs:
        inputs = (replace(x, encoding=staging.inputs.get(n, x.encoding)) for n, x in enumerate(planned.inputs))
        planned, may_convert = replace(planned, inputs=tuple(inputs)), may_convert and not staging.fixes_order
    return replace(planned, output=replace(planned.output, encoding=staging.result or planned.output.encoding))


def test_only_a_segment_that_can_come_up_again_has_its_side_picked_at_run_time():
    triangles = plan_of(kernel("ij,jk,ik->", "csr", "csr", "csr", None))
    assert triangles.merges.picks_sides and triangles.indexed
    assert not plan_of(kernel("ij,ij->ij", "csr", "csr", "csr")).merges.picks_sides
    assert len(plan_of(kernel("ijklm,jklm->i", "csf", "csf", None)).indexed) == AVX2.tuning.most_loops_with_tables


@pytest.mark.parametrize("extent", ["?", 41_000, 10**9])
@pytest.mark.parametrize("format", ["csf", "coo"])
@pytest.mark.parametrize("subscripts", ["ijk,ljk->il", "ijk,ilk->jl", "ij,kj->ik", "ijk,jkl->il", "ijkl,mjkl->im"])
def test_no_fiber_is_tried_against_every_fiber_of_the_other_input(subscripts, format, extent):
    plan = plan_of(staged(subscripts, format, format, "dcsr", extent=extent))
    order = ["ijklm"[loop] for loop in plan.order]
    assert order[-1] in subscripts.partition("->")[2] and not plan.space.discordant(plan.order)


def test_a_third_input_may_tie_two_others_together():
    def crossings(subscripts, *formats):
        return CrossProducts(Space(kernel(subscripts, *formats)), 32).count((0, 1, 2))

    assert crossings("ik,jk->ij", "csr", "csr", "csr") == 1
    assert crossings("ik,jk,ij->ij", "csr", "csr", "csr", "csr") == 0
    assert crossings("ik,jk->ij", "csr", None, None) == 0


def test_a_converted_input_gets_a_dense_level_only_for_an_extent_that_is_known_to_be_modest():
    assert conversions(kernel("ij,kj->ik", "dcsr", "dcsr", "dcsr", extent=41_000)) == {1: "csc"}
    assert conversions(kernel("ij,kj->ik", "dcsr", "dcsr", "dcsr", extent=10**9)) == {1: "dcsc"}
    assert conversions(kernel("ij,kj->ik", "csr", "csr", "csr")) == {1: "dcsc"}


@pytest.mark.parametrize(
    "subscripts, left, right, result",
    [
        ("ij,jk->ik", sa.bsr(4, 4), sa.bsr(4, 4), "csr"),
        ("ij,jk->ik", sa.bsr(2, 8), sa.bsr(8, 3), sa.bsr(2, 3)),
        ("ij,jk->ik", sa.bsr(4, 6), sa.bsr(4, 6), "csr"),
        ("ij,kj->ik", sa.bsr(64, 64), sa.bsr(64, 64), "csr"),
        ("ijkl,klmn->ijmn", BLOCKS_OF_RANK_4, BLOCKS_OF_RANK_4, "csf"),
    ],
)
def test_a_product_of_blocks_looks_each_block_up_once_and_fills_it_in_vectors(subscripts, left, right, result):
    plan = plan_of(staged(subscripts, left, right, result, whole_blocks=True))
    assert set(plan.order[plan.output.block_depth :]) == set(plan.space.block_loops)
    assert plan.vectors.variable in plan.space.block_loops and plan.threads and plan.output.ordered_depth


def test_work_on_the_values_alone_is_one_dense_loop():
    flat = plan_of(kernel("ij->", "csr", None)).flat
    assert flat.order == (0,) and flat.vectors and flat.threads


def test_rows_are_prefetched_and_streamed_at_any_rank():
    assert plan_of(kernel("ij,jk->ik", "csr", None, None)).prefetch.rows_of == (1,)
    assert plan_of(kernel("ij,jk->ik", "csr", None, None)).vectors.streams_from
    assert plan_of(kernel("ijk,ikl->ijl", "csf", None, None)).prefetch.rows_of == (1,)
    assert plan_of(kernel("ijk,kl->ijl", "csf", None, None)).vectors.streams_from


def test_a_small_static_kernel_gets_no_threads():
    assert plan_of(kernel("ij,j->i", "csr", None, None, extent=8)).threads is None


def test_sums_stay_in_order_when_asked_to():
    plan = plan_of(kernel("ij,j->i", "csr", None, None), reassociate_fp_reductions=False)
    assert plan.vectors is None and plan.threads and not plan.contracts
    assert plan_of(kernel("ij,i->j", "csr", None, None), reassociate_fp_reductions=False).threads is None


def test_the_tuning_steers_the_plan():
    sddmm, row_sums = kernel("ij,ik,jk->ij", "csr", None, None, "csr"), kernel("ij->i", "csr", None)
    assert plan_of(sddmm, Tuning(unroll_factor=2)).unrolls[1].factor == 2
    assert plan_of(row_sums).vectors.tail is Tail.OVERREAD
    assert plan_of(row_sums, Tuning(summed_lanes=None)).vectors.tail is Tail.MASKED
    assert target.named("aarch64-unknown-linux-gnu").tuning.smallest_streamed is None


def test_an_illegal_plan_is_told_what_it_lacks():
    spmv = plan_of(kernel("ij,j->i", "csr", None, None))
    assert why_illegal(spmv) is None
    assert why_illegal(replace(spmv, order=(1, 0), vectors=None)) is None
    assert "suits every input" in why_illegal(replace(spmv, order=(1, 0)))
    assert "each loop once" in why_illegal(replace(spmv, order=(0, 0)))
    for format, word in ((UNORDERED, "unordered"), (ELL, "padded")):
        assert word in why_illegal(replace(plan_of(kernel("ij,j->i", format, None, None)), order=(1, 0)))


def test_a_reduction_that_is_not_associative_keeps_its_order():
    fold = kernel("ij->", "csc", None, combine="divf")
    assert conversions(fold) == {0: "dcsr"}
    plan = plan_of(kernel("ij,j->", "csc", None, None, combine="divf"))
    assert plan.order == (0, 1)
    assert "not associative" in why_illegal(replace(plan, order=(1, 0)))


def test_a_random_search_reaches_every_legal_order():
    def orders(kernel):
        return {plan_of(kernel, Tuning(search=RandomSearch(seed, 1.0))).order for seed in range(40)}

    assert len(orders(kernel("ij,jk->ik", "csr", "csr", "csr"))) == 6
    assert orders(kernel("ij,j->i", UNORDERED, None, None)) == {(0, 1)}


def test_a_plan_prints_each_of_its_decisions():
    plan = plan_of(kernel("ij,jk->ik", "csr", None, None))
    assert plan.summary == "loops d0 (threads), d2 (vectors of 32/16/8/4), d1 (unrolled by 4); result stored in place"
    others = [
        replace(plan, contracts=False),
        replace(plan, prefetch=None),
        replace(plan, threads=Threads(1.0, 2.0)),
        replace(plan, searched=frozenset({(0, 1)})),
        replace(plan, output=replace(plan.output, covers=False)),
    ]
    assert len({str(x) for x in (plan, *others)}) == 1 + len(others)


@pytest.mark.parametrize("width", [16, 19])
def test_a_batch_of_products_is_right_with_prefetching_and_streaming(width, request):
    request.addfinalizer(partial(target.tune_host, target.host().tuning))
    tune(smallest_prefetched=1, smallest_streamed=1)
    rng = np.random.default_rng(0)
    tensor, matrices = rng.integers(3, size=(3, 5, 40)) * 1.0, rng.integers(9, size=(3, 40, width)) * 1.0
    got = sa.einsum("ijk,ikl->ijl", sa.asarray(tensor, "csf"), matrices, format="dense")
    np.testing.assert_array_equal(got, tensor @ matrices)

"""Seeded random einsums and sums over random formats, checked against dense NumPy."""

import numpy as np
from support import FORMATS, assert_equals, pattern_of, random_dense

import sparsa as sa

EINSUMS = """
    ij,j->i ij,i->j ij,jk->ik ij,kj->ik ji,jk->ik ij,ij->ij ij,ji->ij ij,ij-> ij->i ij->j ij-> ij->ji ij->ij
    ii->i ii-> ii,i->i i,i-> i,j->ij i,ij,j->ij i,ij,j-> ij,ik,jk->ij ij,jk,ik-> ij,jk,kl->il ij,ij,ij->ij
    ijk,k->ij ijk,j->ik ijk,kl->ijl ijk,jl,kl->il ijk,il,kl->jl ijk->kij ijk->ikj ijk->k ijk->ik iji->ji
    ijk,ijk->ijk ijk,kji->ij ijk,ikl->ijl ij,k->ikj ijk,ij->ijk iij,j->i
""".split()
DTYPES = [np.float64] * 4 + [np.float32, np.int64, np.int32, np.int8, np.uint16, np.complex128, np.bool_]
OPTIONS = {
    "vl": [0, 2, 4, 16],
    "parallelization_strategy": range(5),
    "vectorization_strategy": range(3),
    "enable_simd_index32": [True],
    "enable_index_optimizations": [False],
    "reassociate_fp_reductions": [False],
    "enable_vla_vectorization": [True],
    "s2s_strategy": ["via-coo"],
}


def force_threads():
    """Sends even tiny inputs down the parallel paths. Call it before anything is compiled."""
    from sparsa.driver import disk_cache
    from sparsa.plan import threads

    threads.GRAIN, threads.INNER_GRAIN, threads.WORK_PER_PRIVATE_ENTRY = 8.0, 2, 0.01
    disk_cache._IDENTITY += b"threads forced"
    sa.set_num_threads(3)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def check_random_kernel(seed, sizes=(0, 1, 2, 3, 5, 6, 7, 12, 12, 13, 37)):
    rng = np.random.default_rng(seed)
    extents = {letter: pick(rng, sizes) for letter in "ijkl"}
    dtype, density = pick(rng, DTYPES), pick(rng, [0.02, 0.2, 0.2, 0.7])

    def operand(term):
        dense = random_dense(rng, [extents[letter] for letter in term], density, dtype)
        return dense, dense if rng.random() < 0.3 else sa.asarray(dense, pick(rng, FORMATS[len(term)]))

    if rng.random() < 0.2:
        term = pick(rng, ["i", "ij", "ij", "ijk"])
        (x, left), (y, right) = operand(term), operand(pick(rng, [term, term, term, term[1:] or term]))
        description = f"seed {seed}: {left!r} + {right!r}"
        run, expected, pattern = lambda: left + right, x + y, pattern_of(left) | pattern_of(right)
    else:
        subscripts = pick(rng, EINSUMS)
        terms, result = subscripts.split("->")
        dense, operands = zip(*map(operand, terms.split(",")))
        format = pick(rng, [*FORMATS[len(result)], "dense"]) if result and rng.random() < 0.6 else None
        kinds = [x if isinstance(x, sa.SparseArray) else x.shape for x in operands]
        description = f"seed {seed}: {subscripts} of {kinds} to {format}"
        run, expected = lambda: sa.einsum(subscripts, *operands, format=format), np.einsum(subscripts, *dense)
        has_sparse = any(isinstance(x, sa.SparseArray) for x in operands)
        pattern = np.einsum(subscripts, *map(pattern_of, operands)) if has_sparse else None
    options = {name: pick(rng, values) for name, values in OPTIONS.items() if rng.random() < 0.15}
    try:
        with sa.options(**options):
            result = run()
        assert_equals(result, np.asarray(expected), pattern)
    except Exception as error:
        error.add_note(f"{description} with {options}")
        raise

"""Seeded random kernels over random formats, dtypes, shapes and options, checked against dense NumPy."""

import re
import warnings

import ml_dtypes
import numpy as np
from support import FORMATS, assert_equals, assert_safe_to_read, pattern_of, random_dense, stores_only_entries

import sparsa as sa
from sparsa.errors import FormatError

EINSUMS = """
    ij,j->i ij,i->j ij,jk->ik ij,kj->ik ji,jk->ik ij,ij->ij ij,ji->ij ij,ij-> ij->i ij->j ij-> ij->ji ij->ij
    ii->i ii-> ii,i->i i,i-> i,j->ij i,ij,j->ij i,ij,j-> ij,ik,jk->ij ij,jk,ik-> ij,jk,kl->il ij,ij,ij->ij
    ijk,k->ij ijk,j->ik ijk,kl->ijl ijk,jl,kl->il ijk,il,kl->jl ijk->kij ijk->ikj ijk->k ijk->ik iji->ji
    ijk,ijk->ijk ijk,kji->ij ijk,ikl->ijl ij,k->ikj ijk,ij->ijk iij,j->i
""".split()
BLOCK_PRODUCTS = """
    ij,jk->ik ij,jk->ik ij,jk->ki ij,kj->ik ji,jk->ik ij,j->i ji,j->i ijk,jkl->il ijk,kl->ijl ijk,ikl->ijl
    ij,jk,ik->ik ij,jk,kl->il i,j->ij
""".split()
EXTENTS = (0, 1, 2, 3, 5, 6, 7, 8, 12, 12, 13, 16, 37)
DTYPES = "float64 float64 float64 float32 float32 int64 int32 int16 int8 uint64 uint16 uint8 complex128 complex64 bool"
HALVES = [np.float16, ml_dtypes.bfloat16]
ANY_LEVELS = """
    dense dense dense batch compressed compressed loose_compressed singleton singleton(soa) structured[2,2]
    structured[3,3] ell[2] columns[4] diagonals[2] compressed(nonunique) compressed(nonordered) singleton(nonunique)
    loose_compressed(nonunique,nonordered) singleton(nonordered)
""".split()
OPTIONS = {
    "vl": [0, 2, 4, 16],
    "parallelization_strategy": range(5),
    "vectorization_strategy": range(3),
    "enable_simd_index32": [True],
    "enable_index_optimizations": [False],
    "reassociate_fp_reductions": [False],
    "enable_vla_vectorization": [True],
    "enable_buffer_initialization": [True],
    "s2s_strategy": ["via-coo"],
}
# With each function, what it does to the operands' patterns. None gives a fill value, or may drop entries.
UNARY = {"abs({})": lambda x: x, "({0} * {0})": lambda x: x, "({} * 2)": lambda x: x, "({} + 1)": None}
BINARY = {
    "({} + {})": np.logical_or,
    "({} - {})": np.logical_or,
    "({} * {})": np.logical_and,
    "np.maximum({}, {})": np.logical_or,
    "np.where({0} != {1}, {1}, {0} * 2)": None,
}
SEMIRINGS = {"min_plus": (np.minimum, np.add, np.inf), "max_times": (np.maximum, np.multiply, 0)}


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_options(rng):
    return {name: pick(rng, values) for name, values in OPTIONS.items() if rng.random() < 0.15}


def random_format(rng, rank):
    """A row of the format matrix, or levels in any order and blocking, with any widths."""
    if rank in FORMATS and rng.random() < 0.45:
        return pick(rng, FORMATS[rank])
    return random_encoding(rng, rank)


def random_encoding(rng, rank):
    dims = list("ijkl"[:rank])
    levels, inner = list(rng.permutation(dims)), []
    for number, dim in enumerate(levels):
        if rng.random() < 0.12:
            block = pick(rng, [2, 3, 4])
            levels[number] = f"{dim} floordiv {block}"
            inner.append(f"{dim} mod {block}")
    levels += inner
    types = [pick(rng, ["dense"] * 3 + ["compressed"] * 5 + ["loose_compressed"]) for _ in levels]
    if set(types) == {"dense"}:
        types[rng.integers(len(types))] = "compressed"
    if len(levels) > 1 and rng.random() < 0.2:
        start, singleton = rng.integers(len(levels) - 1), pick(rng, ["singleton({})", "singleton(soa, {})"])
        middle = [singleton.format("nonunique")] * (len(levels) - start - 2)
        types[start:] = ["compressed(nonunique)", *middle, singleton.replace("({})", "").replace(", {}", "")]
    widths = pick(rng, [""] * 3 + [f", posWidth = {pick(rng, [32, 64])}, crdWidth = {pick(rng, [8, 16, 32, 64])}"])
    return f"({', '.join(dims)}) -> ({', '.join(f'{x} : {y}' for x, y in zip(levels, types))}){widths}"


def blocked_encoding(rng, sizes):
    """Dense blocks of these sizes, under levels in any order. A dimension of size 0 is not split."""
    dims = dict(zip("ijkl", sizes))
    outer = [f"{x} floordiv {dims[x]}" if dims[x] else x for x in rng.permutation(list(dims))]
    types = [*(pick(rng, ["dense", "compressed"]) for _ in outer[1:]), "compressed"]
    inner = [f"{x} mod {dims[x]} : dense" for x in rng.permutation(list(dims)) if dims[x]]
    return f"({', '.join(dims)}) -> ({', '.join([*(f'{x} : {y}' for x, y in zip(outer, types)), *inner])})"


class Case:
    """Each `check_` method draws one kind of computation. `steps` says what it drew."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.extents = {letter: pick(rng, EXTENTS) for letter in "ijkl"}
        self.dtype, self.density = np.dtype(pick(rng, DTYPES.split())), pick(rng, [0.02, 0.2, 0.2, 0.7])
        self.options, self.blocks = random_options(rng), None
        self.steps = [f"seed {seed} with {self.options}"]

    def operand(self, term, sparse_share=0.7, dtype=None):
        """Gives a dense array, and the same as an operand."""
        dense = random_dense(self.rng, [self.extents[letter] for letter in term], self.density, dtype or self.dtype)
        format = random_format(self.rng, len(term)) if self.rng.random() < sparse_share else None
        format = self.blocked_format(term) if self.blocks else format
        self.steps.append(f"operand {term} of {dense.dtype}{list(dense.shape)} as {format}")
        if format is None:
            return dense, dense
        if self.rng.random() < 0.15:
            coordinates = self.rng.permutation(np.argwhere(dense).repeat(2, axis=0)).T
            array = sa.from_coords(coordinates, dense[tuple(coordinates)], shape=dense.shape, format=format)
            dense = dense + dense
        else:
            array = sa.asarray(dense, format)
        assert_equals(array, dense, dense != 0)
        return dense, array

    def blocked_format(self, term):
        """Most operands agree on the size of a block."""
        return blocked_encoding(self.rng, [self.blocks[x] * pick(self.rng, [1] * 11 + [2]) for x in term])

    def run(self, description, function, *operands, **keywords):
        self.steps.append(f"{description} with {keywords}")
        with sa.options(**self.options):
            return function(*operands, **keywords)

    def result_format(self, rank):
        if not rank or self.rng.random() < 0.4:
            return None
        return "dense" if self.rng.random() < 0.1 else random_format(self.rng, rank)

    def subscripts(self):
        rng = self.rng
        if rng.random() < 0.6:
            terms, result = pick(rng, EINSUMS).split("->")
            return terms.split(","), result
        ranks = rng.integers(1, 4, rng.integers(1, 4))
        terms = ["".join(rng.choice(list("ijkl"), rank, replace=rng.random() < 0.1)) for rank in ranks]
        letters = rng.permutation(sorted(set("".join(terms))))
        return terms, "".join(letters[: rng.integers(min(len(letters), 3) + 1)])

    def check_einsum(self):
        terms, result = self.subscripts()
        subscripts, other = f"{','.join(terms)}->{result}", pick(self.rng, [None] * 9 + [np.int16])
        dense, operands = zip(*(self.operand(term, dtype=other if n else None) for n, term in enumerate(terms)))
        dtype = np.result_type(*dense)
        expected = np.einsum(subscripts, *(x.astype(dtype) for x in dense))
        pattern, masking = np.einsum(subscripts, *map(pattern_of, operands)), {}
        if result and self.rng.random() < 0.15:
            (chosen, mask), complement = self.operand(result, 0.9, bool), self.rng.random() < 0.3
            expected, pattern = expected * (chosen != complement), pattern & (chosen != complement)
            masking = {"mask": mask, "complement": complement}
        got = self.run(subscripts, sa.einsum, subscripts, *operands, format=self.result_format(len(result)), **masking)
        assert_equals(got, np.asarray(expected))
        if isinstance(got, sa.SparseArray) and stores_only_entries(got) and any(map(_is_sparse, operands)):
            # A pair that is contracted first may give dense levels, whose zeros then count as stored.
            may_split = len(terms) > 2 and set("".join(terms)) != set(result)
            np.testing.assert_array_equal(pattern_of(got) & (pattern | (not may_split)), pattern)

    def check_block_product(self):
        rng = self.rng
        self.blocks = {letter: pick(rng, [0, 1, 2, 2, 2, 3, 3, 4, 4, 6, 9]) for letter in "ijkl"}
        if rng.random() < 0.7:
            self.extents = {x: (size or 2) * rng.integers(1, 5) for x, size in self.blocks.items()}
        self.density = pick(rng, [0.01, 0.05, 0.3])
        terms, result = (subscripts := pick(rng, BLOCK_PRODUCTS)).split("->")
        dense, operands = zip(*map(self.operand, terms.split(",")))
        format = pick(rng, [None, self.result_format(len(result)), self.blocked_format(result)])
        got = self.run(subscripts, sa.einsum, subscripts, *operands, format=format)
        assert_equals(got, np.einsum(subscripts, *dense))
        if _is_sparse(got) and stores_only_entries(got) and len(operands) == 2:
            np.testing.assert_array_equal(pattern_of(got), np.einsum(subscripts, *map(pattern_of, operands)))

    def check_semiring(self):
        name = pick(self.rng, list(SEMIRINGS))
        add, multiply, zero = SEMIRINGS[name]
        (x, left), (y, right) = self.operand("ij", 1, np.float64), self.operand("jk", 0.7, np.float64)
        terms = np.where(_edges(left, x)[..., None] & _edges(right, y), multiply(x[..., None], y), zero)
        got = self.run("matmul", sa.matmul, left, right, semiring=name)
        assert_equals(got, add.reduce(terms, axis=1, initial=zero))

    def check_conversion(self):
        term = pick(self.rng, ["i", "ij", "ij", "ij", "ijk", "ijk", "ijkl"])
        self.extents["l"] %= 4
        dense, array = self.operand(term, 1, pick(self.rng, [None] * 6 + HALVES))
        axes, format = self.rng.permutation(len(term)), random_format(self.rng, len(term))
        got = self.run(f"transpose{axes} to {format}", lambda: array.transpose(axes).asformat(format))
        assert_equals(got, dense.transpose(axes), pattern_of(array).transpose(axes))

    def check_any_levels(self):
        """Level types and properties at random: the format is refused, or it holds the array."""
        rng, term = self.rng, pick(self.rng, ["i", "ij", "ij", "ijk"])
        dense = random_dense(rng, [self.extents[letter] for letter in term], self.density, self.dtype)
        for _ in range(20):
            format = re.sub(r"(?<=: )\w+", lambda _: pick(rng, ANY_LEVELS), random_encoding(rng, len(term)))
            try:
                array = self.run(f"{dense.shape} as {format}", sa.asarray, dense, format)
            except FormatError:
                continue
            assert_equals(array, dense)
            assert_equals(self.run("its square, as COO", lambda x: sa.asarray(x * x, "coo"), array), dense * dense)
            return

    def check_scrambled(self):
        """SciPy's in-place methods can leave shared buffers unsorted. Values are then lost, and safety is not."""
        rng, operands = self.rng, []
        terms, result = pick(rng, [x for x in EINSUMS if len(x.split("-")[0].split(",")[0]) == 2]).split("->")
        for term in terms.split(","):
            dense = random_dense(rng, [self.extents[letter] for letter in term], self.density, self.dtype)
            operands.append(sa.asarray(dense, pick(rng, ["csr", "csc", sa.bsr(2, 2)])) if len(term) == 2 else dense)
            if len(term) == 2:
                positions, coordinates, _ = operands[-1]._buffers
                positions[1:] = np.sort(rng.integers(len(coordinates) + 1, size=len(positions) - 1))
                coordinates[:] = rng.choice(coordinates, len(coordinates))
        subscripts, format = f"{terms}->{result}", self.result_format(len(result))
        assert_safe_to_read(self.run(f"{subscripts} of {operands}", sa.einsum, subscripts, *operands, format=format))

    def expression(self, patterns, depth):
        """Gives Python text over `x[0]`, `x[1]`, ..., and the pattern of its value if that is certain."""
        if not depth:
            number = self.rng.integers(len(patterns))
            return f"x[{number}]", patterns[number]
        table = UNARY if self.rng.random() < 0.2 else BINARY
        text = pick(self.rng, list(table))
        depths = self.rng.permutation([depth - 1, self.rng.integers(depth)][: 1 + (table is BINARY)])
        texts, parts = zip(*(self.expression(patterns, inner) for inner in depths))
        is_certain = table[text] is not None and not any(part is None for part in parts)
        return text.format(*texts), table[text](*parts) if is_certain else None

    def check_expression(self):
        rng, term = self.rng, pick(self.rng, ["i", "ij", "ij", "ijk"])
        dtype = np.dtype(np.int32) if self.dtype.kind in "bc" else self.dtype
        terms = [term, *(pick(rng, [term, term, term, term[1:] or term]) for _ in range(rng.integers(1, 3)))]
        dense, operands = zip(*(self.operand(x, 0.8 if n else 1, dtype) for n, x in enumerate(terms)))
        depth = pick(rng, [1, 1, 2, 2, 3])
        text, pattern = self.expression(list(map(pattern_of, operands)), depth)
        if rng.random() < 0.35:
            name = pick(rng, ["sum", "sum", "max", "argmin", "any"] if dense[0].size else ["sum", "any"])
            text, pattern = f"np.{name}({text}, axis={pick(rng, [None, -1, 0])})", None
        function = eval(f"lambda *x: {text}")
        got = self.run(text, sa.jit(function) if depth > 1 else function, *operands)
        # An intermediate result in blocks stores more than its entries.
        is_plain = depth == 1 or all(_is_sparse(x) and stores_only_entries(x) for x in operands)
        with warnings.catch_warnings(action="ignore"):
            assert_equals(got, np.asarray(function(*dense)), pattern if is_plain else None)


def _is_sparse(operand):
    return isinstance(operand, sa.SparseArray)


def _edges(operand, dense):
    """What a semiring product counts: the stored entries, less the zeros that only fill up a block."""
    has_filler = _is_sparse(operand) and not stores_only_entries(operand)
    return pattern_of(operand) & (dense != 0) if has_filler else pattern_of(operand)


def check_random_kernel(seed):
    case = Case(seed)
    checks = [case.check_einsum] * 11 + [case.check_expression] * 5 + [case.check_conversion] * 3
    checks += [case.check_block_product] * 2
    try:
        pick(case.rng, [*checks, case.check_semiring, case.check_any_levels, case.check_scrambled])()
    except Exception as error:
        error.add_note("\n  ".join(case.steps))
        raise

"""Draws shapes, dtypes, formats and data. Values are small integers and halves, so that most arithmetic is exact."""

import math

import numpy as np
from support import FORMATS

from array_programs.program import namespace

DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()
COMMON_DTYPES = "f8 f8 f8 f4 f4 i8".split()
SMALL_EXTENTS = [1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 9]
# At a density of a half, each has several times the entries that `plan/threads.py` asks for a second thread.
LARGE_SHAPES = {
    1: [(100_000,), (120_001,)],
    2: [(320, 320), (5000, 21), (3, 40_000), (40_000, 3)],
    3: [(50, 45, 47), (2, 250, 200), (9000, 4, 3)],
    4: [(18, 17, 19, 18), (2, 3, 150, 120)],
}
MOST_CELLS_SPELLED_OUT = 40


def draw_shape(rng, is_large):
    rank = rng.choices(range(5), [0 if is_large else 1, 4, 12, 4, 2])[0]
    if is_large:
        return rng.choice(LARGE_SHAPES[rank])
    if rank == 2 and rng.random() < 0.3:
        return (rng.choice([*SMALL_EXTENTS, 17, 35]),) * 2
    return tuple(0 if rng.random() < 0.015 else rng.choice(SMALL_EXTENTS[: 14 - 2 * rank]) for _ in range(rank))


def draw_dtype(rng):
    return np.dtype(rng.choice(DTYPES if rng.random() < 0.5 else COMMON_DTYPES))


def _custom_map(rng, rank):
    names = list("ijkl"[:rank])
    levels, inner = rng.sample(names, rank), []
    for number, name in enumerate(levels):
        if rng.random() < 0.2:
            size = rng.choice([2, 3, 4])
            levels[number] = f"{name} floordiv {size}"
            inner.append(f"{name} mod {size} : dense")
    types = rng.choices(["dense", "compressed", "loose_compressed"], [3, 5, 1], k=rank)
    if rank > 1 and not inner and rng.random() < 0.25:
        types[-2:] = "compressed(nonunique)", "singleton"
    if set(types) == {"dense"}:
        types[-1] = "compressed"
    return f"({', '.join(names)}) -> ({', '.join([*map('{} : {}'.format, levels, types), *inner])})"


def draw_format(rng, rank):
    chance = rng.random()
    if rank == 0 or chance < 0.4:
        return rng.choice(["csr", "csr", "csr", "csc", "coo", "dcsr"] if rank == 2 else ["csf", "coo"])
    if chance < 0.42:
        return "dense"
    return rng.choice(FORMATS[rank]) if rank in FORMATS and chance < 0.88 else _custom_map(rng, rank)


def draw_fill(rng, dtype):
    if rng.random() < 0.8:
        return 0
    return rng.choice({"b": [True], "u": [1, 2], "f": [1, 1, -1, 0.5, 2, np.inf, np.nan]}.get(dtype.kind, [1, -1, 2]))


def _palette(rng, dtype, has_extremes):
    values = {"b": [True], "u": [1, 2, 3, 4], "i": [1, 2, 3, -1, -2], "f": [1, 2, 3, 0.5, -1, -1.5, -2]}
    palette = values.get(dtype.kind, [1, -2, 1j, 0.5 - 1j, 2 + 1j])
    if has_extremes and dtype.kind == "f":
        return palette + rng.sample([np.inf, -np.inf, np.nan], rng.choice([1, 2]))
    if has_extremes and dtype.kind in "iu" and dtype.itemsize < 4:
        return [*palette, np.iinfo(dtype).max]
    return [value for value in palette if value.real > 0] if rng.random() < 0.2 else palette


def draw_cells(rng, shape, dtype, fill, has_extremes):
    """The source of an ndarray in which a share of the cells hold `fill`."""
    palette, size = _palette(rng, dtype, has_extremes), math.prod(shape)
    blanks = rng.choice([1, 1, 2] if size > 10_000 else [0, 1, 1, 1, 2, 2, 6]) * len(palette)
    choices = f"np.array({palette} + [{fill}] * {blanks}, '{dtype}')"
    source = f"np.random.default_rng({rng.randrange(1000)}).choice({choices}, {shape})"
    if size == 0 or rng.random() < 0.02:
        return f"np.full({shape}, {fill}, '{dtype}')"
    if size > MOST_CELLS_SPELLED_OUT:
        return source
    return f"np.array({(eval(source, namespace()) + dtype.type(0)).tolist()}, '{dtype}')".replace("(-0-", "(0-")

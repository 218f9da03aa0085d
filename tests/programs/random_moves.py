"""Seeded programs that slice, concatenate, pad and reshape between random encodings, and what NumPy makes of them."""

import random

import numpy as np

MATRICES = [
    "i : dense, j : compressed",
    "i : compressed, j : compressed",
    "i : compressed, j : dense",
    "j : dense, i : compressed",
    "j : compressed, i : compressed",
    "i : dense, j : dense",
    "i : dense, j : loose_compressed",
    "i : compressed(nonunique), j : singleton",
    "i : compressed(nonunique, nonordered), j : singleton(nonordered)",
    "i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense",
]
CUBES = [
    "i : compressed, j : compressed, k : compressed",
    "i : dense, j : dense, k : compressed",
    "i : dense, j : compressed, k : dense",
    "k : dense, i : compressed, j : compressed",
    "i : compressed(nonunique), j : singleton(nonunique), k : singleton",
]
LEVELS = {1: ["i : compressed", "i : dense"], 2: MATRICES, 3: CUBES}


class _Program:
    def __init__(self, seed):
        self.rng, self.lines = random.Random(seed), []

    def dense_type(self, shape):
        return f"tensor<{'x'.join(map(str, shape))}xi32>"

    def sparse_type(self, shape):
        dims, levels = ", ".join("ijk"[: len(shape)]), self.rng.choice(LEVELS[len(shape)])
        return f"{self.dense_type(shape)[:-1]}, #sparse_tensor.encoding<{{map = ({dims}) -> ({levels})}}>>"

    def define(self, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def source(self, shape):
        array = np.reshape(self.rng.choices([0, 0, 0, 0, 1, 2, 3], k=np.prod(shape)), shape)
        array[self.rng.randrange(shape[0])] = 0
        dense, type = self.dense_type(shape), self.sparse_type(shape)
        constant = self.define(f"arith.constant dense<{array.tolist()}> : {dense}")
        return array, self.define(f"sparse_tensor.convert {constant} : {dense} to {type}"), type

    def slice(self, shape):
        array, name, type = self.source(shape)
        ranges = [range(self.rng.randrange(3), size, self.rng.choice([1, 1, 2])) for size in shape]
        point = self.rng.choice([None, None, *range(len(shape))])
        if point is not None:
            ranges[point] = ranges[point][:1]
        expected = array[np.ix_(*ranges)].squeeze(() if point is None else point)
        bounds = f"{[x.start for x in ranges]}{[len(x) for x in ranges]}{[x.step for x in ranges]}"
        return expected, f"tensor.extract_slice {name}{bounds} : {type} to"

    def concatenate(self, shape):
        axis = self.rng.randrange(len(shape))
        arrays, names, types = zip(self.source(shape), self.source(shape))
        text = f"sparse_tensor.concatenate {', '.join(names)} {{dimension = {axis} : index}} : {', '.join(types)} to"
        return np.concatenate(arrays, axis), text

    def pad(self, shape):
        array, name, type = self.source(shape)
        low, high = (self.rng.choices(range(3), k=len(shape)) for _ in range(2))
        indices = ", ".join(f"%{dim}: index" for dim in "ijk"[: len(shape)])
        body = f"{{ ^bb0({indices}): tensor.yield %zero : i32 }}"
        return np.pad(array, [*zip(low, high)]), f"tensor.pad {name} low{low} high{high} {body} : {type} to"

    def reshape(self, shape):
        array, name, type = self.source(shape)
        expected = array.reshape(self.rng.choice([(-1,), (2, -1), (-1, 3), (2, 3, -1)]))
        sizes_type = self.dense_type([expected.ndim])
        sizes = self.define(f"arith.constant dense<{list(expected.shape)}> : {sizes_type}")
        return expected, f"tensor.reshape {name}({sizes}) : ({type}, {sizes_type}) ->"


def random_moves(seed):
    """A program whose `@moves` prints and returns the results of each kind of move, and those as NumPy has them."""
    program, arrays, names, types = _Program(seed), [], [], []
    for move in (program.slice, program.concatenate, program.pad, program.reshape):
        expected, text = move(program.rng.choice([(4, 6), (4, 6), (4, 6, 4)]))
        type, dense = program.sparse_type(expected.shape), program.dense_type(expected.shape)
        result = program.define(f"{text} {type}")
        program.lines.append(f"sparse_tensor.print {result} : {type}")
        arrays.append(expected)
        names.append(program.define(f"sparse_tensor.convert {result} : {type} to {dense}"))
        types.append(dense)
    lines = [f"func.func @moves() -> ({', '.join(types)}) {{", "%zero = arith.constant 0 : i32", *program.lines]
    return "\n".join([*lines, f"return {', '.join(names)} : {', '.join(types)}", "}"]), arrays

"""A seeded generator of kernels with arbitrary scalar bodies, which may read their output.

Each comes as two programs that must print the same numbers: one on sparse tensors, and one on dense tensors.
"""

import itertools
import random

import numpy as np
from programs.random_programs import SIZES, random_encoding, tensor_type

SHAPES = """
    i->i  i,i->i  i->  i,i->  ij->ij  ij,ij->ij  ij,ji->ij  ij,j->ij  i,j->ij  ij->i  ij->j  ij->  ij,j->i  ij,ij->i
    ik,kj->ij  ijk->ik  ijk,k->j  i->ii  ij->ii  i,i,i->i  i->ij
""".split()
BINARY = {
    "i": "addi addi subi muli muli andi ori xori minsi maxsi minui maxui".split(),
    "f": "addf addf subf mulf mulf minimumf maximumf minnumf maxnumf".split(),
}
UNARY = {"i": ["math.absi", "math.ctpop"], "f": ["arith.negf", "math.absf", "math.ceil", "math.trunc"]}
DIVISIONS = {"i": ["divsi", "remsi", "floordivsi", "shli", "shrsi"], "f": ["divf"]}
PREDICATES = {"i": "eq ne slt sle sgt sge ult uge".split(), "f": "oeq one olt ole ogt oge ueq une ord".split()}


class _Body:
    """Draws the ops of a body. Nothing divides by zero, since an absent zero would annihilate the infinity."""

    def __init__(self, rng, element, inputs):
        self.rng, self.element, self.kind, self.lines = rng, element, element[0], []
        self.leaves = [f"%x{number}" for number in range(inputs)] * 3 + rng.choice([[], ["%out"], ["%out"] * 2])

    def emit(self, text):
        self.lines.append(f"%t{len(self.lines)} = {text}")
        return f"%t{len(self.lines) - 1}"

    def constant(self, number):
        return self.emit(f"arith.constant {np.dtype(self.kind).type(number)} : {self.element}")

    def binary(self, left, right):
        operands = ", ".join(self.rng.sample([left, right], 2))
        return self.emit(f"arith.{self.rng.choice(BINARY[self.kind])} {operands} : {self.element}")

    def value(self, depth):
        rng, element, kind = self.rng, self.element, self.kind
        if not depth:
            return rng.choice(self.leaves) if rng.random() < 0.85 else self.constant(rng.choice([0, 1, 2, -1]))
        style, first = rng.random(), self.value(depth - 1)
        if style < 0.15:
            return self.emit(f"{rng.choice(UNARY[kind])} {first} : {element}")
        if style < 0.23:
            return self.emit(f"arith.{rng.choice(DIVISIONS[kind])} {first}, {self.constant(2)} : {element}")
        second = self.value(rng.randrange(depth))
        if style < 0.75:
            return self.binary(first, second)
        flag = self.emit(f"arith.cmp{kind} {rng.choice(PREDICATES[kind])}, {first}, {second} : {element}")
        if style < 0.87:
            return self.emit(f"arith.{'extui' if kind == 'i' else 'uitofp'} {flag} : i1 to {element}")
        return self.emit(f"arith.select {flag}, {self.value(0)}, {self.value(rng.randrange(depth))} : {element}")

    def draw(self):
        root = self.value(self.rng.choice([0, 1, 1, 2, 2, 3]))
        for _ in range(self.rng.choice([0, 1, 1, 1, 2])):
            root = self.binary(root, "%out" if "%out" not in " ".join(self.lines) else self.value(1))
        return [*self.lines, f"linalg.yield {root} : {self.element}"]


def _array(rng, indices, element):
    shape = [SIZES[index] for index in indices]
    cells = [rng.choice([0, 0, 0, 0, 1, 2, 3, -2]) for _ in range(int(np.prod(shape)))]
    array = np.array(cells, element[0]).reshape(shape)
    if len(shape) > 1 and rng.random() < 0.5:
        array[rng.randrange(shape[0])] = 0
    return array


def _with_duplicates(name, array, indices, element):
    """Assembles a list that has each entry as two parts."""
    dims = [f"d{dim}" for dim in range(array.ndim)]
    kinds = ["compressed(nonunique)", *["singleton(nonunique)"] * (array.ndim - 1)]
    levels = ", ".join(f"{dim} : {kind}" for dim, kind in zip(dims, kinds))
    type = tensor_type(indices, element, f", #sparse_tensor.encoding<{{map = ({', '.join(dims)}) -> ({levels})}}>")
    places, values = np.argwhere(array).repeat(2, axis=0), array[array != 0].repeat(2)
    values[::2], values[1::2] = values[::2] - 5, 5
    places = places if array.ndim > 1 else places[:, 0]
    parts = {"p": (np.array([0, len(values)]), "index"), "c": (places, "index"), "v": (values, element)}
    types = [f"tensor<{'x'.join(map(str, x.shape))}x{scalar}>" for x, scalar in parts.values()]
    lines = [f"{name}{k} = arith.constant dense<{x.tolist()}> : {t}" for (k, (x, _)), t in zip(parts.items(), types)]
    signature = f"({types[0]}, {types[1]}), {types[2]} to {type}"
    return type, [*lines, f"{name} = sparse_tensor.assemble ({name}p, {name}c), {name}v : {signature}"]


def _operand(rng, name, indices, element, style):
    """The type and the ops of an operand: first as a sparse program has them, and then as a dense one does."""
    array, dense = _array(rng, indices, element), tensor_type(indices, element)
    literal = {"empty": array * 0, "splat": array.flat[0]}.get(style, array).tolist()
    plain = dense, [f"{name} = arith.constant dense<{literal}> : {dense}"]
    if style in ("dense", "splat") or not indices:
        return plain, plain
    if style == "duplicates" and array.any():
        return _with_duplicates(name, array, indices, element), plain
    type = tensor_type(indices, element, random_encoding(rng, len(indices)))
    if style == "empty":
        return (type, [f"{name} = tensor.empty() : {type}"]), plain
    conversion = f"{name} = sparse_tensor.convert {name}d : {dense} to {type}"
    return (type, [f"{name}d = arith.constant dense<{literal}> : {dense}", conversion]), plain


def random_twins(seed):
    """The sparse program and the dense one."""
    rng = random.Random(seed)
    inputs, output = rng.choice(SHAPES).split("->")
    inputs, element = inputs.split(","), rng.choice(["i32", "i32", "f64"])
    styles = itertools.chain(["sparse"] * 5, ["duplicates"], ["dense", "dense", "splat"] * (len(inputs) > 1))
    styles = [*rng.choices(list(styles), k=len(inputs)), rng.choice(["dense", "dense", "empty", "sparse"])]
    names = [*(f"%s{number}" for number in range(len(inputs))), "%start"]
    operands = [_operand(rng, *x, element, style) for *x, style in zip(names, (*inputs, output), styles)]
    body, loops = _Body(rng, element, len(inputs)).draw(), sorted({*"".join(inputs), *output})
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(x)})>" for x in (*inputs, output))
    iterators = ", ".join('"parallel"' if loop in output else '"reduction"' for loop in loops)
    dense = tensor_type(output, element)
    vector = dense.replace("tensor", "vector")

    def program(operands):
        *given, result = (type for type, _ in operands)
        lines = [
            # A call relies on the result's being in its declared encoding.
            f"func.func @as_dense(%r: {result}) -> {dense} {{",
            f"%d = sparse_tensor.convert %r : {result} to {dense} return %d : {dense} }}",
            "func.func @main() {",
            *(line for _, lines in operands for line in lines),
            f"%r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}",
            f"ins({', '.join(names[:-1])} : {', '.join(given)}) outs(%start : {result}) {{",
            f"^bb0({''.join(f'%x{n}: {element}, ' for n in range(len(inputs)))}%out: {element}):",
            *body,
            f"}} -> {result}",
            f"%d = func.call @as_dense(%r) : ({result}) -> {dense}",
            f"%c0 = arith.constant 0 : index %pad = arith.constant {np.dtype(element[0]).type(0)} : {element}",
            f"%v = vector.transfer_read %d[{', '.join(['%c0'] * len(output))}], %pad : {dense}, {vector}",
            f"vector.print %v : {vector}",
        ]
        return "\n".join([*lines, "return", "}", ""])

    return tuple(map(program, zip(*operands)))


def assert_same_numbers(printed, expected, program):
    """Compares what the twins print, unless the dense one has overflowed."""
    actual, wanted = (np.array(x.translate(str.maketrans("(),", "   ")).split(), float) for x in (printed, expected))
    if np.isfinite(wanted).all():
        is_float = "f64" in program
        np.testing.assert_allclose(actual, wanted, rtol=1e-5 * is_float, atol=1e-9, err_msg=program)

"""A seeded generator of programs: one random kernel over random encodings, whose stored result is printed."""

import itertools
import random

SIZES = {"i": 4, "j": 6, "k": 2}
SHAPES = """
    i,i->i  ij,ij->ij  ij,ji->ij  ij,j->i  ik,kj->ij  ij,ij,ij->ij  ij->  ij->i  ij->ji  i,j->ij  ij,i->ij
    ijk,ijk->ijk  ijk,k->ij  ijk,ijk->ij  ij,ik,kj->ij  i,i->
""".split()


def random_encoding(rng, rank):
    dims = [f"d{dim}" for dim in range(rank)]
    order = dims if rng.random() < 0.75 else rng.sample(dims, rank)
    kinds = [rng.choice(["dense", "compressed", "compressed"]) for _ in dims]
    style = rng.random()
    if rank > 1 and style < 0.15:
        kinds[-2:] = ["compressed(nonunique)", rng.choice(["singleton", "singleton(soa)"])]
    elif rank == 2 and style < 0.22:
        order, kinds = (
            [f"{dim} {op} 2" for op in ("floordiv", "mod") for dim in order],
            ["dense", "compressed"] + ["dense"] * 2,
        )
    levels = ", ".join(f"{level} : {kind}" for level, kind in zip(order, kinds))
    widths = rng.choice(["", "", ", posWidth = 32, crdWidth = 32", ", posWidth = 16, crdWidth = 8"])
    return f", #sparse_tensor.encoding<{{map = ({', '.join(dims)}) -> ({levels}){widths}}}>"


def tensor_type(indices, element, encoding=""):
    return f"tensor<{''.join(f'{SIZES[index]}x' for index in indices)}{element}{encoding}>"


def _literal(rng, indices, suffix):
    if not indices:
        return f"{rng.choice([0, 0, 0, 0, 1, 2, 3, -2])}{suffix}"
    is_blank = len(indices) > 1 and rng.random() < 0.1
    rows = (_literal(rng, indices[1:], suffix) for _ in range(SIZES[indices[0]]))
    text = f"[{', '.join(rows)}]"
    return text.translate(str.maketrans("123", "000", "-")) if is_blank else text


def _body(rng, count, element, reduces):
    lines, names, kind = [], (f"%t{number}" for number in itertools.count()), element[0]

    def apply(op, *operands):
        lines.append(f"{(name := next(names))} = arith.{op}{kind} {', '.join(operands)} : {element}")
        return name

    def region(op, arguments):
        values = [next(names) for _ in range(arguments)]
        header, result = ", ".join(f"{value}: {element}" for value in values), next(names)
        computed = f"{result} = arith.{op}{kind} {values[0]}, {values[-1]} : {element}"
        return f"{{ ^bb0({header}): {computed} sparse_tensor.yield {result} : {element} }}"

    value = "%x0" if rng.random() < 0.7 else apply("mul", "%x0", "%two")
    for number in range(1, count):
        if rng.random() < 0.2:
            sides = [rng.choice(["{}", "identity", region("add", 1)]) for _ in range(2)]
            cases = f"overlap = {region('sub', 2)} left = {sides[0]} right = {sides[1]}"
            name = next(names)
            lines.append(
                f"{name} = sparse_tensor.binary {value}, %x{number} : {element}, {element} to {element} {cases}"
            )
            value = name
        else:
            value = apply(rng.choice(["mul", "mul", "add", "sub"]), value, f"%x{number}")
    value = apply("add", "%out", value) if reduces else value
    return [*lines, f"linalg.yield {value} : {element}"]


def random_program(seed, prints_structure=True):
    rng = random.Random(seed)
    inputs, output = rng.choice(SHAPES).split("->")
    inputs, (element, suffix) = inputs.split(","), rng.choice([("f64", ".0"), ("f32", ".0"), ("i32", "")])
    loops = sorted(set("".join(inputs)))
    given = [
        tensor_type(x, element, random_encoding(rng, len(x)) if not n or rng.random() < 0.7 else "")
        for n, x in enumerate(inputs)
    ]
    is_sparse = bool(output) and rng.random() < 0.7
    result = tensor_type(output, element, random_encoding(rng, len(output)) if is_sparse else "")
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(x)})>" for x in (*inputs, output))
    iterators = ", ".join('"parallel"' if loop in output else '"reduction"' for loop in loops)
    operands = ", ".join(f"%s{number}" for number in range(len(inputs)))
    lines = [
        f"func.func @kernel({', '.join(f'%s{n}: {type}' for n, type in enumerate(given))}) -> {result} {{",
        f"%two = arith.constant 2{suffix} : {element}",
        f"%start = tensor.empty() : {result}" if is_sparse else f"%start = arith.constant dense<0{suffix}> : {result}",
        f"%r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}",
        f"ins({operands} : {', '.join(given)}) outs(%start : {result}) {{",
        f"^bb0({''.join(f'%x{n}: {element}, ' for n in range(len(inputs)))}%out: {element}):",
        *_body(rng, len(inputs), element, len(output) < len(loops)),
        f"}} -> {result}",
        f"return %r : {result}",
        "}",
        "func.func @main() {",
    ]
    for number, (indices, type) in enumerate(zip(inputs, given)):
        dense = tensor_type(indices, element)
        lines.append(f"%d{number} = arith.constant dense<{_literal(rng, indices, suffix)}> : {dense}")
        lines.append(f"%s{number} = sparse_tensor.convert %d{number} : {dense} to {type}")
    lines.append(f"%r = call @kernel({operands}) : ({', '.join(given)}) -> {result}")
    if is_sparse and prints_structure:
        lines.append(f"sparse_tensor.print %r : {result}")
    else:
        if is_sparse:
            sparse, result = result, tensor_type(output, element)
            lines[-1] = lines[-1].replace("%r =", "%stored =")
            lines.append(f"%r = sparse_tensor.convert %stored : {sparse} to {result}")
        vector, origin = result.replace("tensor", "vector"), ", ".join(["%c0"] * len(output))
        lines += ["%c0 = arith.constant 0 : index", f"%pad = arith.constant 0{suffix} : {element}"]
        lines += [f"%v = vector.transfer_read %r[{origin}], %pad : {result}, {vector}", f"vector.print %v : {vector}"]
    return "\n".join([*lines, "return", "}", ""])

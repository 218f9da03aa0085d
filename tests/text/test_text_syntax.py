import random
import re

import numpy as np
import pytest
from text_support import HERE, mlir_opt, needs_mlir

from sparsa.errors import CompileError
from sparsa.ir.literals import literal_of
from sparsa.ir.ops.linalg import CONTRACTIONS, ELEMENTWISE, WINDOWED
from sparsa.ir.registry import DEFINITIONS
from sparsa.ir.structured import indexing_maps, iterator_types
from sparsa.ir.syntax import to_text
from sparsa.mlir.parsing import parse
from sparsa.mlir.passes.generalize import generalize

SAMPLES = sorted((HERE / "syntax").glob("*.mlir"))
samples = pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)


def test_the_samples_have_every_sparse_op():
    used = {op.name for path in SAMPLES for op in parse(path.read_text()).walk() if "sparse_tensor" in op.name}
    assert used == {name for name in DEFINITIONS if name.startswith("sparse_tensor.")}
    assert len(used) == 37


@samples
@pytest.mark.parametrize("generic", [False, True])
def test_printed_text_reads_back(path, generic):
    module = parse(path.read_text())
    assert to_text(parse(to_text(module, generic)), True) == to_text(module, True)


@needs_mlir
@samples
def test_mlir_sees_the_same_program(path):
    text = path.read_text()
    expected, module = mlir_opt(text), parse(text)
    assert mlir_opt(to_text(module)) == expected
    assert mlir_opt(to_text(module, generic=True)) == expected
    for flags in ([], ["--mlir-print-op-generic", "--mlir-print-debuginfo"]):
        assert mlir_opt(to_text(parse(mlir_opt(text, *flags)))) == expected


@samples
def test_a_file_from_windows_reads_the_same(path):
    text = path.read_text()
    assert to_text(parse("\ufeff" + text.replace("\n", "\r\n"))) == to_text(parse(text))


def test_a_bare_newline_does_not_swallow_the_next_op():
    module = parse("vector.print punctuation <newline> %0 = arith.constant 1 : i8")
    assert [op.name for op in parse(to_text(module)).ops] == ["vector.print", "arith.constant"]


def literal(text):
    return literal_of(parse(f"%0 = arith.constant {text}").body.block.first_op.properties["value"])


def test_literals_as_arrays():
    np.testing.assert_array_equal(literal("dense<[0x3F800000, 2.0]> : tensor<2xf32>").values, [1, 2])
    np.testing.assert_array_equal(literal('dense<"0x05"> : tensor<3xi1>').values, [True, False, True])
    assert literal("dense<255> : tensor<1000000000x1000000000xi8>").values == -1
    entries = literal("sparse<[[2, 0], [0, 1]], [(1.0, 2.0), (3.0, 4.0)]> : tensor<3x2xcomplex<f64>>")
    assert (entries.coordinates.tolist(), entries.values.tolist()) == ([[2, 0], [0, 1]], [1 + 2j, 3 + 4j])


def named_op(name, inputs, output):
    """The op on dynamic tensors, with the ranks that MLIR's verifier will check."""
    if name in ELEMENTWISE:
        count = 3 if name == "select" else 2 if name in "add sub mul div div_unsigned max min powf".split() else 1
        ranks, elements = [2] * (count + 1), ["i1"] * (count == 3) + [output] * (count + 1 - (count == 3))
    else:
        if name in CONTRACTIONS:
            first, second, _, *result = CONTRACTIONS[name].split()
            ranks = [len(first), len(second), len("".join(result))]
        else:
            words = [x for x in name.split("_") if re.fullmatch("[ndhwcfgm]{2,}", x)]
            image = len(words[0]) if words else int(name[5])
            ranks = [
                image,
                len(words[1]) if words[1:] else image - 2 * bool(words),
                image + name.removesuffix("_q").endswith("cm"),
            ]
        ranks[2:2] = [None, None] * ("quantized" in name or name.endswith("_q"))
        elements = [inputs] * (len(ranks) - 1) + [output]
    kinds = [x if rank is None else f"tensor<{'?x' * rank}{x}>" for rank, x in zip(ranks, elements)]
    names, spatial = (
        [f"%a{n}" for n in range(len(kinds))],
        ranks[0] - 2 - ("g" in name.split("_")[-1 - name.endswith("_q")] and "conv" in name),
    )
    vector = f"tensor<{spatial}xi64>"
    has_steps = name in WINDOWED and name not in ("conv_1d", "conv_2d", "conv_3d")
    steps = f"{{strides = dense<2> : {vector}, dilations = dense<3> : {vector}}}" * has_steps
    return f"""func.func @{name}({", ".join(map(": ".join, zip(names, kinds)))}) -> {kinds[-1]} {{
      %0 = linalg.{name} {steps} ins({", ".join(names[:-1])} : {", ".join(kinds[:-1])})
        outs({names[-1]} : {kinds[-1]}) -> {kinds[-1]}
      return %0 : {kinds[-1]}
    }}"""


def meaning(op):
    """The maps with loops numbered as they appear, their kinds, and the body."""
    order = {}
    maps = re.sub(
        r"d\d+",
        lambda x: order.setdefault(x[0], f"l{len(order)}"),
        str([list(map(str, x.results)) for x in indexing_maps(op)]),
    )
    block = op.regions[0].block
    values = [*block.args, *(result for x in block.ops for result in x.results)]
    body = [(x.name, [values.index(y) for y in x.operands if y in values]) for x in block.ops]
    return maps, [iterator_types(op)[int(x[1:])] for x in order], body


@needs_mlir
@pytest.mark.parametrize(("inputs", "output"), [("i8", "i32"), ("f32", "f64"), ("i8", "f32")])
def test_named_ops_mean_what_they_do_in_mlir(inputs, output):
    is_integer = output == "i32"
    unary = {"copy", "add", "sub", "mul", "div", "div_unsigned", "max", "min", "select"}
    names = [x for x in ELEMENTWISE if (x in unary if is_integer else x not in ("div_unsigned", "reciprocal"))]
    names += [x for x in (*CONTRACTIONS, *WINDOWED) if is_integer or "unsigned" not in x]
    text = "\n".join(named_op(name, inputs, output) for name in names)
    ours, theirs = parse(text), parse(mlir_opt(text, "--linalg-generalize-named-ops", "--mlir-print-op-generic"))
    assert mlir_opt(to_text(ours)) == mlir_opt(text)
    generalize(ours)
    kernels = [[op for op in module.walk() if op.name == "linalg.generic"] for module in (ours, theirs)]
    assert dict(zip(names, map(meaning, kernels[0]), strict=True)) == dict(
        zip(names, map(meaning, kernels[1]), strict=True)
    )


CSR = "#sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>"
ERRORS = [
    ("%0 = arith.addi %x, %y : f64", "%y", "undeclared SSA value name '%y'"),
    ("%0 = arith.addi %x, %x : f64", "arith", "signless-integer-like"),
    ("%0 = arith.addf %x, %x : f32", "%x", "f32"),
    ("%0 = gpu.thread_id x", "gpu", "'gpu.thread_id' is unknown or not supported"),
    ("%0 = arith.cmpf less, %x, %x : f64", "less", "expected one of false, oeq"),
    ("%0 = arith.extf %x : f64 to f32", "arith", "cast incompatible"),
    ("%0 = arith.addf %0, %x : f64", "arith", "does not dominate"),
    ("%0 = arith.constant dense<[1, 2]> : tensor<3xi32>", "[1", "the shape [2], and its type [3]"),
    ("%0 = arith.constant dense<[1, 256]> : tensor<2xi8>", "256", "does not fit 8 bits"),
    ("%0 = arith.constant sparse<[[4]], [1.0]> : tensor<4xf64>", "[[4", "outside the shape"),
    ("%0 = tensor.empty() : tensor<4xf64, #CSR>", "tensor<", "dimension-rank mismatch"),
    (
        "%0 = tensor.empty() : tensor<4xf64, #sparse_tensor.encoding<{map = (i) -> (i : packed)}>>",
        "packed",
        "level type",
    ),
    ("%0 = tensor.empty() : tensor<?xf64>", "tensor.empty", "needs 1 dynamic sizes"),
    ("%0 = sparse_tensor.positions %a {level = 2 : index} : !A to memref<?xindex>", "sparse_", "out of bounds"),
    ("%0 = sparse_tensor.values %a : !A to memref<?xf32>", "sparse_", "f64"),
    ("%0 = sparse_tensor.convert %a : !A to tensor<4x5xf64>", "sparse_", "mismatch in dimension 1"),
    ("%0 = sparse_tensor.select %x : f64 { ^bb0(%y: f64): sparse_tensor.yield %y : f64 }", "sparse_", "(i1)"),
    ("%0 = sparse_tensor.concatenate %a, %a {dimension = 0 : index} : !A, !A to !A", "sparse_", "add up"),
    ("%0 = linalg.matvec ins(%a, %a : !A, !A) outs(%a : !A) -> !A", "linalg", "1 subscripts for operand #1"),
    ("%0 = linalg.conv_2d ins(%a, %a : !A, !A) outs(%a : !A) -> !A", "linalg", "at least 7, but found 4"),
    (
        "%i = index.constant 0 %0 = bufferization.alloc_tensor() : !A %1 = tensor.insert %x into %0[%i, %i] : !A "
        "return %1 : !A ^unused:",
        "buff",
        "should not escape",
    ),
    ("return %x : f64 ^unused:", "return", "needs operands of the types"),
    ("call @g() : () -> ()", "call", "'g' does not reference a valid function"),
]


@pytest.mark.parametrize(("line", "place", "cause"), ERRORS)
def test_errors_name_the_place_and_the_cause(line, place, cause):
    text = (
        f"#CSR = {CSR}\n!A = tensor<4x4xf64, #CSR>\nfunc.func @f(%a: !A, %x: f64) -> !A {{\n{line}\nreturn %a : !A\n}}"
    )
    with pytest.raises(CompileError) as caught:
        parse(text, "in.mlir")
    message, shown, caret = str(caught.value).split("\n")
    assert message.startswith(f"in.mlir:4:{line.index(place) + 1}: error: ") and cause in message
    assert (shown, caret) == (line, " " * line.index(place) + "^")


@pytest.mark.parametrize(
    "text", ["module {" * 9999, "#a = " + "[" * 9999, "#a = dense<" + "[" * 9999 + "> : tensor<f32>"], ids=len
)
def test_absurd_nesting_is_refused(text):
    with pytest.raises(CompileError, match=r"nested|at most"):
        parse(text)


def mutated(rng, text):
    tokens = re.findall(r"\s+|[%#!@^]?[\w.]+|.", text)
    for _ in range(rng.choice([1, 1, 2])):
        at = rng.choice([n for n, token in enumerate(tokens) if token.strip()])
        alike = [x for x in tokens if x[:1] == tokens[at][0] or (x.isalnum() and tokens[at].isalnum())]
        tokens[at] = rng.choice(["", rng.choice(tokens), rng.choice(alike), rng.choice(alike), "-1", "9" * 30, "é"])
    return "".join(tokens)


@pytest.mark.parametrize("path", [*SAMPLES, HERE / "programs/old_spellings.mlir"], ids=lambda path: path.stem)
def test_damaged_text_parses_or_gets_a_located_error(path, rounds=40, seed=0):
    rng, text = random.Random(seed), path.read_text()
    for source in (text, to_text(parse(text), generic=True)) * rounds:
        try:
            module = parse(mutated(rng, source), "in.mlir")
        except CompileError as error:
            assert re.fullmatch(r"in\.mlir:\d+:\d+: error: .+\n.*\n\s*\^", str(error))
        else:
            parse(to_text(module))

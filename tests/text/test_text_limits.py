"""Text that is nested without end, or damaged, gets an error with its place."""

import random
import re

import pytest
from text_support import HERE

import sparsa as sa
from sparsa.ir.syntax import to_text
from sparsa.mlir.parsing import parse

DEEP = 10_000


def marked(attribute):
    return f"%x = arith.constant {{a = {attribute}}} 1 : i32"


NESTED = {
    "regions": "module {" * DEEP + "}" * DEEP,
    "types": f"func.func private @f({'tuple<' * DEEP}i1{'>' * DEEP})",
    "function types": f"func.func private @f({'(' * DEEP}i1{') -> i1' * DEEP})",
    "arrays": marked("[" * DEEP + "]" * DEEP),
    "dictionaries": marked("{a = " * DEEP + "1" + "}" * DEEP),
    "parentheses": marked(f"affine_map<(i) -> ({'(' * DEEP}i{')' * DEEP})>"),
    "a sum": marked(f"affine_map<(i) -> ({' + '.join('i' * DEEP)})>"),
    "a constraint": marked(f"affine_set<(i) : (i{' floordiv 2' * DEEP} >= 0)>"),
    "a subscript": f"%x = affine.load %m[{' + '.join(['%i'] * DEEP)}] : memref<4xi1>",
    "aliases": "!a0 = i1\n" + "".join(f"!a{n + 1} = memref<!a{n}>\n" for n in range(DEEP)),
}


@pytest.mark.parametrize("kind", NESTED)
def test_deep_nesting_is_refused(kind):
    with pytest.raises(sa.SparsaError, match=r"^deep.mlir:\d+:\d+: error: .* at most 48 deep"):
        parse(NESTED[kind], "deep.mlir")


def test_aliases_that_double_are_refused():
    with pytest.raises(sa.SparsaError, match="an alias may have at most"):
        parse("#a0 = 1\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(40)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("%x = arith.mul %a, %b : f64", "1:6: .*did you mean arith.mul[if] or"),
        ("%x = arith.negf %a\n%y = arith.negf %x : f64", "1:19: error: expected ':'"),
        ("module {", "expected an operation or '}'"),
        ("#m = affine_map<(i) -> (k)>", "'k' is not a dimension or symbol"),
        ("!t = tensor<4xdouble>", "expected an element type"),
        ("!t = tensor<4xtf32>", "1:15: error: the floating-point types"),
        ("!t = memref<4xf32, affine_map<(i) -> (i mod 2)>>", "expected a strided layout"),
        ("#r = dense_resource<blob> : vector<2xf32>", "does not hold the resource 'blob'"),
    ],
)
def test_a_common_slip_is_named(text, message):
    with pytest.raises(sa.SparsaError, match=message):
        parse(text)


@pytest.mark.parametrize("name", ["../programs/mlir/vectors.mlir", "programs/old_spellings.mlir"])
def test_a_changed_token_gives_a_placed_error_or_a_valid_module(name):
    text, rng = (HERE / name).read_text(), random.Random(name)
    tokens = list(re.finditer(r"[%#@^!]?[\w.]+|\S", text))
    for _ in range(40):
        old, new = rng.sample(tokens, 2)
        try:
            module = parse(text[: old.start()] + new[0] + text[old.end() :], "changed.mlir")
        except sa.SparsaError as error:
            assert re.match(r"changed.mlir:\d+:\d+: error: \S", str(error))
        else:
            assert to_text(parse(to_text(module))) == to_text(module)

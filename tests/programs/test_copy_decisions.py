"""`--tensor-copy-insertion` prints a copy where the lowering makes one, and nowhere else."""

import pytest
from click.testing import CliRunner

from sparsa.cli import main

HELPERS = """!T = tensor<?xf64>
func.func private @set(%t: !T, %x: f64, %i: index) -> !T { %r = tensor.insert %x into %t[%i] : !T return %r : !T }
func.func private @same(%t: !T) -> !T { return %t : !T }
"""
WRITE = "%w = tensor.insert %x into %t[%i] : !T"
WRITE_U = "%w = tensor.insert %x into %u[%i] : !T"
READ = "%y = tensor.extract %t[%i] : !T vector.print %y : f64"
LOOP = "%w = scf.for %k = %i to %n step %n iter_args(%a = %t) -> !T"
CAST = "%s = tensor.cast %t : !T to tensor<4xf64> %u = tensor.cast %s : tensor<4xf64> to !T"
CASES = {
    "a last use": (f"{READ} {WRITE}", 0),
    "a later read": (f"{WRITE} {READ}", 1),
    "a later size": (f"{WRITE} %d = tensor.dim %t, %i : !T vector.print %d : index", 0),
    "a later release": (f"{WRITE} bufferization.dealloc_tensor %t : !T", 0),
    "a dead view": (f"{CAST} {READ} {WRITE_U}", 0),
    "a live view": (f"{CAST} {WRITE_U} {READ}", 1),
    "a constant": (
        f"%k = arith.constant dense<[1.0, 2.0]> : tensor<2xf64> %u = tensor.cast %k : tensor<2xf64> to !T {WRITE_U}",
        1,
    ),
    "a live memref": (
        f"%m = bufferization.to_buffer %t : !T to memref<?xf64> {WRITE}"
        " %y = memref.load %m[%i] : memref<?xf64> vector.print %y : f64",
        1,
    ),
    "a read in the other arm": (
        f"%w = scf.if %c -> !T {{ %v = tensor.insert %x into %t[%i] : !T scf.yield %v : !T }}"
        f" else {{ {READ} scf.yield %t : !T }}",
        0,
    ),
    "a loop that writes": (f"{LOOP} {{ %b = tensor.insert %x into %a[%k] : !T scf.yield %b : !T }}", 0),
    "a read after that loop": (f"{LOOP} {{ %b = tensor.insert %x into %a[%k] : !T scf.yield %b : !T }} {READ}", 1),
    "a loop that does not write": (
        f"{LOOP.replace('%w', '%u')} {{ scf.yield %a : !T }} {READ} %w = tensor.empty(%n) : !T",
        0,
    ),
    "a write in every step": (
        f"%e = tensor.empty(%n) : !T {LOOP.replace('= %t', '= %e')}"
        " { %b = tensor.insert %x into %t[%k] : !T scf.yield %b : !T }",
        1,
    ),
    "a callee that writes": ("%w = call @set(%t, %x, %i) : (!T, f64, index) -> !T", 0),
    "a read after that call": (f"%w = call @set(%t, %x, %i) : (!T, f64, index) -> !T {READ}", 1),
    "a callee that returns its argument": (f"%u = call @same(%t) : (!T) -> !T {WRITE_U} {READ}", 1),
    "an output that is overwritten": (f"%w = linalg.add ins(%t, %t : !T, !T) outs(%t : !T) -> !T {READ}", 0),
    "an output that is also an input": (
        "%w = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],"
        ' iterator_types = ["parallel"]} ins(%t : !T) outs(%t : !T) {'
        " ^bb(%a: f64, %b: f64): %s = arith.addf %a, %b : f64 linalg.yield %s : f64 } -> !T",
        1,
    ),
}


def opt(text, flag):
    return CliRunner().invoke(main, ["opt", flag], input=text, catch_exceptions=False).stdout


def counts(body, mark=""):
    """The copies that are printed, that the lowering makes, and that it makes of the printed program."""
    text = (
        f"{HELPERS}func.func @f(%t: !T {mark}, %x: f64, %i: index, %n: index, %c: i1) -> !T {{ {body} return %w : !T }}"
    )
    printed = opt(text, "--test-tensor-copy-insertion=bufferize-function-boundaries")
    assert "@f" in printed
    return printed.count(" copy("), *(opt(x, "--sparsifier").count("memref.copy") for x in (text, printed))


@pytest.mark.parametrize("name", CASES)
def test_the_lowering_makes_the_printed_copies(name):
    body, copies = CASES[name]
    assert counts(body) == (copies,) * 3


def test_an_argument_that_is_not_writable_is_copied():
    assert counts(WRITE, "{bufferization.writable = false}") == (1, 1, 1)

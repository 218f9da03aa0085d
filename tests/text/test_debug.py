"""`SPARSA_DEBUG`, and that all commands share one pipeline."""

import re

import llvmlite.binding as llvm
import numpy as np
import pytest
from text_support import invoke, opt

import sparsa as sa
from sparsa.array import execution, runners
from sparsa.compiler import pipeline
from sparsa.compiler.libraries import library_module
from sparsa.errors import CompileError
from sparsa.ir.syntax import to_text
from sparsa.mlir.parsing import parse

DENSE = np.arange(36.0).reshape(6, 6) % 4
DENSE_TIMES_CSR = """
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
!D = tensor<?x?xf64>
func.func @f(%x: !D, %a: tensor<?x?xf64, #CSR>, %y: !D) -> !D {
  %r = linalg.matmul ins(%x, %a : !D, tensor<?x?xf64, #CSR>) outs(%y : !D) -> !D
  return %r : !D
}"""
SHORT_MAIN = """
func.func @main() -> f64 {
  %a = arith.constant dense<2.0> : tensor<64xf64>
  %zero = arith.constant dense<0.0> : tensor<f64>
  %dot = linalg.dot ins(%a, %a : tensor<64xf64>, tensor<64xf64>) outs(%zero : tensor<f64>) -> tensor<f64>
  %r = tensor.extract %dot[] : tensor<f64>
  return %r : f64
}"""


def sections(text):
    _, *parts = re.split(r"(?m)^// -----// (.*) //----- //\n", text)
    return list(zip(parts[::2], parts[1::2]))


@pytest.fixture
def dump(monkeypatch, capsys):
    """Gives what an operation prints at a level, as the first call in a process would."""

    def run(level, function, *arguments):
        execution._repeats.clear()
        runners._kernel.cache_clear()
        capsys.readouterr()
        with monkeypatch.context() as patch:
            patch.setenv("SPARSA_DEBUG", str(level))
            function(*arguments)
        printed = capsys.readouterr()
        assert not printed.out
        return printed.err

    return run


def test_each_level_adds_to_the_last_although_the_kernel_is_on_disk(dump):
    A, x = sa.asarray(DENSE), np.ones(6)
    additions = ["// graph", "plan of kernel 0", "IR after lower_storage", "LLVM IR", "// assembly", "time of LLVM"]
    for level in (0, 1, 2, 3, 4, 5, 6, 99):
        text = dump(level, lambda: np.testing.assert_allclose(A @ x, DENSE @ x))
        assert [addition for addition in additions if addition in text] == additions[:level]


def test_the_plans_list_moves_as_explain_does(dump):
    assert "gather, walking" in dump(2, lambda a: a[:, 3:5], sa.asarray(DENSE))


def test_a_level_that_is_no_number_is_refused(dump):
    with pytest.raises(sa.SparsaError, match="SPARSA_DEBUG must be a whole number, not 'yes'"):
        dump("yes", np.negative, sa.asarray(DENSE))


@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("sparsa.gather", lambda a: a[:, 3:5]),
        ("sparsa.concatenate", lambda a: np.concatenate([a, a], axis=1)),
        ("sparsa.reshape", lambda a: a.reshape(4, 9)),
        ("sparsa.lookup", lambda a: a[[0, 1], [2, 3]]),
        ("sparsa.ranked_generic", lambda a: a.stored.topk(2, axis=1)),
        ("scf.if", lambda a: DENSE @ a),
    ],
)
def test_every_dump_parses_back(dump, op, function):
    dumps = [text for title, text in sections(dump(3, function, sa.asarray(DENSE))) if title.startswith("IR")]
    assert any(op in text for text in dumps)
    for text in set(dumps):
        assert to_text(parse(text)) == text.rstrip() + "\n"


@pytest.mark.parametrize("name", ["core", "marks"])
def test_the_libraries_parse_back(name):
    text = to_text(library_module(name))
    assert to_text(parse(text)) == text


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        ('"native.load"(%t) : (!T) -> f64', "needs 'address' to have the type index"),
        ('"native.address"() : () -> index', "needs a string as 'symbol'"),
        ('"sparsa.gather"(%t, %t, %t) <{detail = array<i64>}> : (!T, !T, !T) -> !T', "needs a selector"),
        ('"sparsa.concatenate"(%t, %t) <{detail = array<i64: 1>}> : (!T, !T) -> !T', "needs one dimension"),
    ],
)
def test_our_own_ops_are_verified(op, cause):
    with pytest.raises(CompileError, match=f"<string>:3:.*{cause}"):
        parse(f"!T = tensor<?xf64>\nfunc.func @f(%t: !T) {{\n%r = {op}\nreturn }}")


def test_a_pass_that_breaks_the_ir_is_named(dump, monkeypatch):
    def drop_return(module):
        block = module.body.block.first_op.regions[0].block
        block.erase_op(block.last_op)

    monkeypatch.setattr(pipeline, "normalize_kernels", drop_return)
    with pytest.raises(CompileError, match="the IR after drop_return is invalid"):
        dump(1, np.negative, sa.asarray(DENSE))


def test_explain_shows_the_plans_that_are_compiled(dump):
    function, A = sa.jit(lambda a, x: (x @ a, a + a.T)), sa.asarray(DENSE)
    plans = [text.splitlines()[0] for title, text in sections(dump(2, function, A, DENSE)) if "plan" in title]
    explained = function.explain(A, DENSE)
    assert len(plans) > 4
    assert all(explained.count(plan) >= plans.count(plan) for plan in plans)


def test_opt_build_and_compile_run_the_same_passes(dump, monkeypatch, tmp_path):
    def passes(text):
        titles = [title for title, _ in sections(text) if title.startswith("IR")]
        return titles[: titles.index("IR after lower_storage")]

    compiled = dump(3, sa.compile, DENSE_TIMES_CSR)
    monkeypatch.setenv("SPARSA_DEBUG", "3")
    printed = invoke("opt", "--sparsifier", text=DENSE_TIMES_CSR)
    built = invoke("build", "-", "-o", tmp_path / "f.o", text=DENSE_TIMES_CSR)
    assert passes(printed.stderr) == passes(built.stderr) == passes(compiled)
    lowered = dict(sections(printed.stderr))["IR after lower_storage"]
    function = lowered[lowered.index("@f(") :].partition("\n  }\n")[0]
    assert function in dict(sections(compiled))["IR after lower_storage"]


def test_opt_prints_the_assembly_that_run_runs(monkeypatch):
    def instructions(assembly):
        body = re.search(r'(?ms)^"?[\w.]*(?<!python)\.main"?:.*?^\.Lfunc_end', assembly)[0]
        return re.findall(r"(?m)^\t([a-z]\w*)", body)

    printed = opt(SHORT_MAIN, "--emit=asm")
    monkeypatch.setenv("SPARSA_DEBUG", "5")
    ran = invoke("run", "-", text=SHORT_MAIN)
    assert ran.stdout == "256.0\n"
    assert instructions(printed) == instructions(dict(sections(ran.stderr))["assembly"])


def test_other_users_of_llvm_keep_its_defaults():
    tail = " call void @f()\n" * 3 + " br label %end\n"
    exits = "".join(f"{name}:\n call void @{name}()\n{tail}" for name in "ab")
    text = f"define void @g(i1 %c) {{\n br i1 %c, label %a, label %b\n{exits}end:\n ret void\n}}\n"
    text += "".join(f"declare void @{name}()\n" for name in "abf")
    opt(SHORT_MAIN, "--emit=asm")
    assembly = (
        llvm.Target.from_default_triple()
        .create_target_machine(codemodel="small")
        .emit_assembly(llvm.parse_assembly(text))
    )
    # By default, LLVM merges the two equal tails.
    assert len(re.findall(r"(?m)\s(?:call\w*|bl)\s+f\b", assembly)) == 3


def test_a_dump_is_a_program(dump):
    text = dict(sections(dump(3, lambda a: a[:, 1:4], sa.asarray(DENSE))))["IR from the front end"]
    assert "sparsa.gather" not in opt(text, "--sparsifier")


def test_opt_refuses_a_bad_level_and_shows_all_for_a_huge_one(monkeypatch):
    monkeypatch.setenv("SPARSA_DEBUG", "abc")
    assert "must be a whole number" in invoke("opt", text=SHORT_MAIN).stderr
    monkeypatch.setenv("SPARSA_DEBUG", "9" * 5000)
    shown = invoke("opt", "--emit=asm", text=SHORT_MAIN).stderr
    assert "optimized LLVM IR" in shown and "time of LLVM" in shown


def test_a_threaded_object_verifies(monkeypatch, tmp_path):
    monkeypatch.setenv("SPARSA_DEBUG", "3")
    built = invoke("build", "-", "-o", tmp_path / "f.o", text=DENSE_TIMES_CSR)
    assert built.exit_code == 0, built.stderr[-300:]
    assert "sparsa.core.claim" in dict(sections(built.stderr))["IR with its C interface"]

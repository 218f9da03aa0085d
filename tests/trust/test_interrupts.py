"""Each computation here would run for hours, so a test ends only if a signal stops it."""

import signal
from contextlib import contextmanager

import numpy as np
import pytest
from processes import python

import sparsa as sa

FOREVER = "%end = arith.constant 4000000000000000000 : index"
PROGRAMS = {
    "for": f"""{FOREVER}
        %r = scf.for %i = %c0 to %end step %c1 iter_args(%x = %n) -> index {{
          %y = arith.muli %x, %x : index  %z = arith.xori %y, %i : index  scf.yield %z : index }}
        return %r : index""",
    "for with one buffer": f"""{FOREVER}
        %m = memref.alloc(%n) : memref<?xindex>
        scf.for %i = %c0 to %end step %c1 {{
          %k = arith.remui %i, %n : index  memref.store %i, %m[%k] : memref<?xindex> }}
        %r = memref.load %m[%c0] : memref<?xindex>
        return %r : index""",
    "while": """
        %r = scf.while (%x = %n) : (index) -> index {
          %go = arith.cmpi ne, %x, %c0 : index  scf.condition(%go) %x : index
        } do { ^bb0(%x: index): %y = arith.ori %x, %n : index  scf.yield %y : index }
        return %r : index""",
    "branches": """
        cf.br ^again(%n : index)
        ^again(%x: index):
        %y = arith.ori %x, %n : index  %go = arith.cmpi ne, %y, %c0 : index
        cf.cond_br %go, ^again(%y : index), ^done
        ^done: return %n : index""",
    "recursion": """
        %go = arith.cmpi ne, %n, %c0 : index
        %r = scf.if %go -> index {
          %m = arith.subi %n, %c1 : index
          %a = func.call @f(%m) : (index) -> index  %b = func.call @f(%m) : (index) -> index
          %s = arith.addi %a, %b : index  scf.yield %s : index
        } else { scf.yield %c1 : index }
        return %r : index""",
}


@contextmanager
def ctrl_c(after_signals=1):
    """Signals that come earlier have a handler that returns."""
    seen = []

    def handle(*_):
        seen.append(None)
        if len(seen) == after_signals:
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGPROF, handle)
    signal.setitimer(signal.ITIMER_PROF, 0.05, 0.05)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def row(n):
    return sa.assemble([[0, n], np.arange(n)], np.ones(n), shape=(1, n), format="csr")


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_loops_of_a_program(name):
    constants = "%c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index"
    module = sa.compile(f"func.func @f(%n: index) -> index {{ {constants} {PROGRAMS[name]} }}")
    with ctrl_c():
        module.f(99)


@pytest.mark.parametrize(("count", "strategy"), [(1, None), (3, None), (3, "none")])
def test_one_huge_row(count, strategy, threads):
    def pairs(n):
        return sa.einsum("ij,ik->i", row(n), row(n), semiring="min_plus").tolist()

    threads(count)
    with sa.options(parallelization_strategy=strategy):
        pairs(2)
        with ctrl_c(after_signals=2):
            pairs(2_000_000)
        assert pairs(3) == [2]


def test_a_loop_that_no_buffer_bounds():
    tensor = "tensor<?x?xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>"
    module = sa.compile(f"""
        func.func @f(%a: {tensor}, %out: tensor<?xf64>) -> tensor<?xf64> {{
          %r = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
              iterator_types = ["parallel", "reduction"]}} ins(%a : {tensor}) outs(%out : tensor<?xf64>) {{
            ^bb0(%x: f64, %sum: f64):
              %e = math.exp %x : f64  %s = arith.addf %sum, %e : f64  linalg.yield %s : f64
          }} -> tensor<?xf64>
          return %r : tensor<?xf64> }}""")

    def exponentials(columns):
        return module.f(sa.assemble([[0, 1], [0]], np.zeros(1), shape=(1, columns), format="csr"), np.zeros(1))

    assert exponentials(5) == [5]
    with ctrl_c():
        exponentials(10**15)


def test_a_call_with_tiny_arguments():
    def product(n):
        return sa.einsum("a,b,c,d,e,f->", *[np.ones(n)] * 6, semiring="max_times")

    product(2)
    with ctrl_c():
        product(80)


def test_a_loop_of_many_strips_visits_each_index_once():
    module = sa.compile("""
        func.func @f(%start: index, %end: index, %step: index) -> index {
          %c0 = arith.constant 0 : index
          %r = scf.for %i = %start to %end step %step iter_args(%x = %c0) -> index {
            %y = arith.xori %x, %i : index  scf.yield %y : index }
          return %r : index }""")
    top = 2**63 - 10
    for bounds in [
        (5, 5, 1),
        (0, 65_536, 1),
        (0, 65_537, 1),
        (7, 999_999, 3),
        (top - 99_999, top, 2),
        (0, 2**62, 2**50),
    ]:
        assert module.f(*bounds) == np.bitwise_xor.reduce(np.array(range(*bounds), np.int64))


def test_the_real_signal_in_a_forked_child():
    code = """
        def long(n):
            A = sa.assemble([np.arange(n + 1), np.zeros(n, int)], np.ones(n), shape=(n, 1), format="csr")
            row = sa.assemble([[0, n], np.arange(n)], np.ones(n), shape=(1, n), format="csr")
            return sa.einsum("ij,jk->i", A, row, semiring="max_times")
        long(2000)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs start without it.
        if os.fork() == 0:
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                long(1_000_000)
            except KeyboardInterrupt:
                print("interrupted", long(2).sum())
        else:
            os.wait()
    """
    assert python(code, SPARSA_NUM_THREADS=3) == ["interrupted", "2.0"]

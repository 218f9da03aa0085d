"""Generated code gives the same outcome on a thread with a small stack."""

import platform

import pytest
from processes import python

RECURSION = """
    func.func @depth(%n: i64) -> i64 {
      %zero = arith.constant 0 : i64  %one = arith.constant 1 : i64
      %is_last = arith.cmpi eq, %n, %zero : i64
      %r = scf.if %is_last -> i64 { scf.yield %zero : i64 } else {
        %m = arith.subi %n, %one : i64  %d = func.call @depth(%m) : (i64) -> i64
        %e = arith.addi %d, %one : i64  scf.yield %e : i64 }
      return %r : i64 }
    func.func @each(%t: tensor<?xi64>) -> tensor<?xi64> {
      %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%t : tensor<?xi64>) {
        ^bb0(%n: i64): %d = func.call @depth(%n) : (i64) -> i64  linalg.yield %d : i64 } -> tensor<?xi64>
      return %r : tensor<?xi64> }
"""


def on_small_stack(setup, calls, kibibytes=52):
    """What the calls give or raise. They run on the main thread first, which compiles them."""
    code = f"""if True:
        {setup}
        def outcome(call):
            try:
                return str(call())
            except Exception as error:
                return type(error).__name__
        def run():
            return [outcome(call) for call in [{", ".join(f"lambda: {call}" for call in calls)}]]
        expected, found = run(), []
        threading.stack_size({kibibytes} << 10)
        (thread := threading.Thread(target=lambda: found.extend(run()))).start()
        thread.join()
        assert found == expected, (found, expected)
        print(*found)
    """
    return python(code, SPARSA_NUM_THREADS=2)


@pytest.mark.parametrize("kibibytes", [128, 4096])
def test_recursion_on_the_caller_and_on_workers(kibibytes):
    setup = f"program, n = sa.compile({RECURSION!r}), np.arange(10**6)"
    calls = ["program.depth(10_000)", "program.depth(-1)", "program.each(n % 4).sum()"]
    calls += ["program.each((n % 99_999 == 0) * 10_000).sum()", "program.each(n // 999_999 * -1)"]
    assert on_small_stack(setup, calls, kibibytes) == ["10000", "ExecutionError", "1500000", "110000", "ExecutionError"]


def test_buffers_on_the_stack_and_the_failure_of_a_file():
    type, numbers = "memref<2048xi64>", range(20)
    steps = [f"%m{n} = memref.alloca() : {type} linalg.fill ins(%s{n} : i64) outs(%m{n} : {type})" for n in numbers]
    steps = [
        f"{step} %x{n} = memref.load %m{n}[%i] : {type} %s{n + 1} = arith.addi %x{n}, %x{n} : i64"
        for n, step in enumerate(steps)
    ]
    text = f"""func.func @f(%s0: i64, %i: index) -> i64 {{ {" ".join(steps)} return %s20 : i64 }}
        #SV = #sparse_tensor.encoding<{{map = (i) -> (i : compressed)}}>
        func.func private @getTensorFilename(index) -> !llvm.ptr
        func.func @read(%i: index) -> tensor<?xf64, #SV> {{
          %z = arith.constant 0 : i64  %n = call @f(%z, %i) : (i64, index) -> i64
          %p = call @getTensorFilename(%i) : (index) -> !llvm.ptr
          %t = sparse_tensor.new %p : !llvm.ptr to tensor<?xf64, #SV>  return %t : tensor<?xf64, #SV> }}"""
    setup = f"program, os.environ['TENSOR0'] = sa.compile({text!r}), 'missing.tns'"
    assert on_small_stack(setup, ["program.f(3, 7)", "program.read(0)"], 128) == [str(3 << 20), "FileNotFoundError"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other systems have no stack so small")
def test_a_sort_and_a_kernel_with_many_arguments():
    parameters = ", ".join(f"%x{n}: tensor<1xi64>" for n in range(100))
    text = f"func.func @f({parameters}) -> tensor<1xi64> {{ return %x99 : tensor<1xi64> }}"
    setup = f"keys, f = np.random.default_rng(0).permutation(50_000) << 20, sa.compile({text!r}).f"
    calls = ["sa.from_coords([keys], 1.0, shape=(1 << 40,)).nnz", "f(*np.arange(100)[:, None])"]
    assert on_small_stack(setup, calls) == ["50000", "[99]"]

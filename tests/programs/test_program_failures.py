"""What would be undefined in MLIR is an error here, and what MLIR gets wrong or refuses works."""

import subprocess
import sys

import pytest
from running import in_main, output_of

from sparsa import errors

NEW = "func.func private @getTensorFilename(index) -> !llvm.ptr"
READ = "%p = call @getTensorFilename(%c0) : (index) -> !llvm.ptr %t = sparse_tensor.new %p : !llvm.ptr to "
DENSE = "%d = arith.constant dense<[[1.0, 0.0], [2.0, 3.0]]> : tensor<2x2xf64>\n"


def assembled(positions, coordinates):
    types = f"tensor<{len(positions)}xindex>", f"tensor<{len(coordinates)}xindex>"
    return f"""
        %p = arith.constant dense<{positions}> : {types[0]}  %q = arith.constant dense<{coordinates}> : {types[1]}
        %v = arith.constant dense<1.0> : tensor<3xf64>
        %t = sparse_tensor.assemble (%p, %q), %v : ({", ".join(types)}), tensor<3xf64> to tensor<2x4xf64, #CSR>
        sparse_tensor.print %t : tensor<2x4xf64, #CSR>"""


FAILURES = {
    "'tensor.extract' is out of range in dimension 1": DENSE
    + "%x = tensor.extract %d[%c0, %c2] : tensor<2x2xf64> vector.print %x : f64",
    "'tensor.insert' is out of range in dimension 0": """%e = tensor.empty() : tensor<4xf64, #SV>
        %t = tensor.insert %f1 into %e[%c4] : tensor<4xf64, #SV> sparse_tensor.print %t : tensor<4xf64, #SV>""",
    "in the order of the tensor's levels": """%e = tensor.empty() : tensor<4x4xf64, #CSR>
        %t = tensor.insert %f1 into %e[%c2, %c0] : tensor<4x4xf64, #CSR>
        %u = tensor.insert %f1 into %t[%c1, %c3] : tensor<4x4xf64, #CSR>
        sparse_tensor.print %u : tensor<4x4xf64, #CSR>""",
    "'memref.store' is out of range in dimension 0": """%m = memref.alloc(%c2) : memref<?xf64>
        memref.store %f1, %m[%c2] : memref<?xf64>""",
    "reaches outside": DENSE
    + """%s = tensor.extract_slice %d[%c1, 0][2, 1][1, 1] : tensor<2x2xf64> to tensor<2xf64>
        %x = tensor.extract %s[%c0] : tensor<2xf64> vector.print %x : f64""",
    "does not have the size 3": """%e = tensor.empty(%c2) : tensor<?xf64, #SV>
        %t = tensor.cast %e : tensor<?xf64, #SV> to tensor<3xf64, #SV> sparse_tensor.print %t : tensor<3xf64, #SV>""",
    "does not fit crdWidth = 8": """%s = arith.constant sparse<[[300]], [1.0]> : tensor<400xf64>
        %t = sparse_tensor.convert %s : tensor<400xf64> to tensor<400xf64, #BYTES>
        sparse_tensor.print %t : tensor<400xf64, #BYTES>""",
    "too few positions": assembled([0, 1], [0]),
    "too few coordinates": assembled([0, 1, 3], [0, 1]),
    "too few values": assembled([0, 2, 4], [0, 1, 0, 1]),
    "do not ascend": assembled([0, 2, 1], [0, 1]),
    "coordinate of level 1 is out of range": assembled([0, 1, 2], [0, 4]),
    "not sorted": assembled([0, 2, 2], [1, 0]),
    "must be positive": "%z = arith.subi %c1, %c1 : index scf.for %i = %c0 to %c2 step %z { vector.print %i : index }",
    "shorter than the count": """%m = memref.alloc(%c2) : memref<?xindex>
        sparse_tensor.sort heap_sort %c3, %m {perm_map = affine_map<(i) -> (i)>} : memref<?xindex>""",
    "a view reaches outside": """%m = memref.alloca() : memref<8xi8>
        %v = memref.view %m[%c0][%c2] : memref<8xi8> to memref<?xf64> memref.store %f1, %v[%c1] : memref<?xf64>""",
    "recurs too deeply": "call @forever() : () -> ()",
    "not a function of the runtime": "call @missing() : () -> ()",
}
HELPERS = """func.func private @missing()
    func.func @forever() { call @forever() : () -> ()  vector.print str "back" return }"""


@pytest.mark.parametrize("cause", FAILURES)
def test_a_failure_names_its_cause_and_place(cause, capfd):
    with pytest.raises(errors.SparsaError, match=rf"program\.mlir:\d+:\d+: .*{cause}"):
        output_of(in_main(FAILURES[cause], HELPERS), capfd)


def test_files_that_do_not_suit(capfd, monkeypatch, tmp_path):
    program = in_main(READ + "tensor<3x?xf64, #CSR> sparse_tensor.print %t : tensor<3x?xf64, #CSR>", NEW)
    monkeypatch.delenv("TENSOR0", raising=False)
    with pytest.raises(errors.ExecutionError, match="TENSOR0 is not set"):
        output_of(program, capfd)
    monkeypatch.setenv("TENSOR0", str(path := tmp_path / "a.mtx"))
    with pytest.raises(OSError, match=r"a\.mtx"):
        output_of(program, capfd)
    path.write_text("%%MatrixMarket matrix coordinate real general\n2 2 0\n")
    with pytest.raises(errors.ShapeError, match=r"shape is 2x2, and the program's 3x\?"):
        output_of(program, capfd)


def test_new_mirrors_and_adds_duplicates_and_out_writes(capfd, monkeypatch, tmp_path):
    (tmp_path / "a.mtx").write_text("%%MatrixMarket matrix coordinate real symmetric\n2 2 3\n2 1 1\n1 1 5\n2 1 2\n")
    monkeypatch.setenv("TENSOR0", str(tmp_path / "a.mtx"))
    monkeypatch.setenv("TENSOR1", str(tmp_path / "written"))
    body = """tensor<?x?xf64, #DCSR> %o = call @getTensorFilename(%c1) : (index) -> !llvm.ptr
        sparse_tensor.out %t, %o : tensor<?x?xf64, #DCSR>, !llvm.ptr"""
    output_of(in_main(READ + body, NEW), capfd)
    rows = [list(map(float, line.split())) for line in (tmp_path / "written").read_text().splitlines()[1:]]
    assert rows == [[2, 3], [2, 2], [1, 1, 5], [1, 2, 3], [2, 1, 3]]


def values_printed(body, capfd, before=""):
    return [line[9:] for line in output_of(in_main(body, before), capfd).splitlines() if line.startswith("values")]


def test_a_product_adds_to_a_sparse_output_that_has_entries(capfd):
    body = """%a = sparse_tensor.convert %d : tensor<2x2xf64> to tensor<2x2xf64, #CSR>
        %k = arith.constant sparse<[[0, 1], [1, 1]], [10.0, 20.0]> : tensor<2x2xf64>
        %s = sparse_tensor.convert %k : tensor<2x2xf64> to tensor<2x2xf64, #CSR>
        %r = linalg.matmul ins(%a, %a : tensor<2x2xf64, #CSR>, tensor<2x2xf64, #CSR>)
            outs(%s : tensor<2x2xf64, #CSR>) -> tensor<2x2xf64, #CSR>
        sparse_tensor.print %r : tensor<2x2xf64, #CSR>  sparse_tensor.print %s : tensor<2x2xf64, #CSR>"""
    assert values_printed(DENSE + body, capfd) == ["( 1, 10, 8, 29 )", "( 10, 20 )"]


def test_insertions_leave_earlier_values_alone(capfd):
    body = """%e = tensor.empty() : tensor<9xf64, #SV>
        %t = tensor.insert %f1 into %e[%c1] : tensor<9xf64, #SV>
        %u = tensor.insert %f2 into %t[%c2] : tensor<9xf64, #SV>
        %v = tensor.insert %f3 into %t[%c3] : tensor<9xf64, #SV>
        %w = sparse_tensor.load %u hasInserts : tensor<9xf64, #SV>
        bufferization.dealloc_tensor %w : tensor<9xf64, #SV>  bufferization.dealloc_tensor %w : tensor<9xf64, #SV>
        %x = tensor.insert %f4 into %w[%c4] : tensor<9xf64, #SV>
        sparse_tensor.print %v : tensor<9xf64, #SV>  sparse_tensor.print %x : tensor<9xf64, #SV>
        sparse_tensor.print %w : tensor<9xf64, #SV>"""
    assert values_printed(body, capfd) == ["( 1, 3 )", "( 1, 2, 4 )", "( 1, 2 )"]


def test_insertions_go_on_across_calls(capfd):
    """Finishing the tensor for each of the 10^6 calls would not end."""
    vector = "tensor<1000000xf64, #SV>"
    helper = f"""func.func @put(%t: {vector}, %x: f64, %i: index) -> {vector} {{
        %u = tensor.insert %x into %t[%i] : {vector}  return %u : {vector} }}"""
    body = f"""%n = arith.constant 1000000 : index  %e = tensor.empty() : {vector}
        %t = scf.for %i = %c0 to %n step %c1 iter_args(%s = %e) -> {vector} {{
          %u = func.call @put(%s, %f3, %i) : ({vector}, f64, index) -> {vector}  scf.yield %u : {vector}
        }}
        %r = sparse_tensor.load %t hasInserts : {vector}
        %count = sparse_tensor.number_of_entries %r : {vector}  vector.print %count : index"""
    assert output_of(in_main(body, helper), capfd) == "1000000\n"


def test_tensors_cross_unstructured_branches(capfd):
    helper = """func.func @count(%n: index, %unused: tensor<9xf64, #SV>) -> tensor<9xf64, #SV> {
          %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index
          %e = tensor.empty() : tensor<9xf64, #SV>
          %f = arith.constant 5.0 : f64  %kept = tensor.from_elements %f : tensor<1xf64>
          cf.br ^head(%c0, %e : index, tensor<9xf64, #SV>)
        ^head(%i: index, %t: tensor<9xf64, #SV>):
          %small = arith.index_cast %i : index to i32
          cf.switch %small : i32, [default: ^test, 7: ^give_up]
        ^test:
          %more = arith.cmpi ult, %i, %n : index
          cf.cond_br %more, ^body, ^done
        ^body:
          %x = tensor.extract %kept[%c0] : tensor<1xf64>
          %u = tensor.insert %x into %t[%i] : tensor<9xf64, #SV>  %j = arith.addi %i, %c1 : index
          cf.br ^head(%j, %u : index, tensor<9xf64, #SV>)
        ^give_up:
          return %unused : tensor<9xf64, #SV>
        ^done:
          %r = sparse_tensor.load %t hasInserts : tensor<9xf64, #SV>
          return %r : tensor<9xf64, #SV>
        }"""
    body = """%e = tensor.empty() : tensor<9xf64, #SV>
        %a = call @count(%c2, %e) : (index, tensor<9xf64, #SV>) -> tensor<9xf64, #SV>
        %b = call @count(%c8, %a) : (index, tensor<9xf64, #SV>) -> tensor<9xf64, #SV>
        sparse_tensor.print %b : tensor<9xf64, #SV>"""
    assert values_printed(body, capfd, helper) == ["( 5, 5 )"]


def test_moves_cost_what_the_entries_cost():
    """With 2 GiB of address space to spare, a buffer as long as an extent cannot be had."""
    n, matrix = 10**9, f"tensor<{10**9}x{10**9}xf64"
    body = f"""%k = arith.constant sparse<[[7, {n - 1}], [{n - 2}, 3]], [1.0, 2.0]> : {matrix}>
        %a = sparse_tensor.convert %k : {matrix}> to {matrix}, #DCSC>
        %b = sparse_tensor.convert %a : {matrix}, #DCSC> to {matrix}, #DCSR>
        %flat = tensor.collapse_shape %a [[0, 1]] : {matrix}, #DCSC> into tensor<{n * n}xf64, #SV>
        %two = sparse_tensor.concatenate %a, %b {{dimension = 1 : index}}
            : {matrix}, #DCSC>, {matrix}, #DCSR> to tensor<{n}x{2 * n}xf64, #DCSR>
        %row = tensor.extract_slice %b[7, 0][1, {n}][1, 1] : {matrix}, #DCSR> to tensor<{n}xf64, #SV>
        sparse_tensor.print %flat : tensor<{n * n}xf64, #SV>  sparse_tensor.print %row : tensor<{n}xf64, #SV>
        sparse_tensor.print %two : tensor<{n}x{2 * n}xf64, #DCSR>
        %any = tensor.cast %b : {matrix}, #DCSR> to tensor<?x?xf64, #DCSR>
        %back = sparse_tensor.convert %any : tensor<?x?xf64, #DCSR> to tensor<?x?xf64, #DCSC>
        sparse_tensor.print %back : tensor<?x?xf64, #DCSC>
        %top = tensor.extract_slice %a[0, 0][8, {n}][1, 1] : {matrix}, #DCSC> to tensor<8x{n}xf64, #BSR>
        %rows = sparse_tensor.convert %top : tensor<8x{n}xf64, #BSR> to tensor<8x{n}xf64, #CSR>
        sparse_tensor.print %rows : tensor<8x{n}xf64, #CSR>"""
    blocks = """#BSR = #sparse_tensor.encoding<{map = (i, j) ->
        (i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense)}>"""
    script = """if True:
        import pathlib, resource, sys
        sys.path[:] = sys.argv[1:]
        import sparsa
        main = sparsa.compile(sys.stdin.read()).main
        used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (2 << 30),) * 2)
        main()
    """
    command = [sys.executable, "-c", script, *sys.path]
    done = subprocess.run(command, input=in_main(body, blocks), capture_output=True, text=True, timeout=120)
    values = [line[9:] for line in done.stdout.splitlines() if line.startswith("values")]
    assert (values, done.stderr) == (["( 1, 2 )", "( 1 )", "( 1, 1, 2, 2 )", "( 2, 1 )", "( 0, 0, 0, 1 )"], "")


def test_batches_of_different_lengths_print_padded(capfd):
    body = """%d = arith.constant dense<[[[1.0, 2.0], [0.0, 3.0]], [[0.0, 0.0], [4.0, 0.0]]]> : tensor<2x2x2xf64>
        %t = sparse_tensor.convert %d : tensor<2x2x2xf64> to tensor<2x2x2xf64, #BATCH>
        sparse_tensor.print %t : tensor<2x2x2xf64, #BATCH>"""
    assert output_of(in_main(body), capfd).splitlines()[4:7] == [
        "pos[2] : ( ( 0, 2, 3 )( 0, 0, 1 ) )",
        "crd[2] : ( ( 0, 1, 1 )( 0, 0, 0 ) )",
        "values : ( ( 1, 2, 3 )( 4, 0, 0 ) )",
    ]


def test_expanding_an_extent_of_10_to_the_8_needs_no_stack_and_one_clearing(tmp_path):
    """Clearing the buffers for each of the 10^5 rows would not end."""
    matrix = "tensor<100000x100000000xf64, #CSR>"
    body = f"""%rows = arith.constant 100000 : index  %far = arith.constant 99999999 : index
        %true = arith.constant true
        %e = tensor.empty() : {matrix}
        %t = scf.for %i = %c0 to %rows step %c1 iter_args(%s = %e) -> {matrix} {{
          %v, %filled, %added, %n = sparse_tensor.expand %s : {matrix} to memref<?xf64>, memref<?xi1>, memref<?xindex>
          scf.for %k = %c0 to %c2 step %c1 {{
            %step = arith.muli %k, %i : index  %back = arith.addi %step, %k : index  %j = arith.subi %far, %back : index
            memref.store %f1, %v[%j] : memref<?xf64>  memref.store %true, %filled[%j] : memref<?xi1>
            memref.store %j, %added[%k] : memref<?xindex>
          }}
          %u = sparse_tensor.compress %v, %filled, %added, %c2 into %s[%i]
              : memref<?xf64>, memref<?xi1>, memref<?xindex>, {matrix}
          scf.yield %u : {matrix}
        }}
        %r = sparse_tensor.load %t hasInserts : {matrix}
        %count = sparse_tensor.number_of_entries %r : {matrix}  vector.print %count : index"""
    script = """if True:
        import sys, threading
        sys.path[:] = sys.argv[1:]
        import sparsa
        main = sparsa.compile(sys.stdin.read()).main
        threading.stack_size(256 << 10)
        threading.Thread(target=main).start()
    """
    command = [sys.executable, "-c", script, *sys.path]
    done = subprocess.run(command, input=in_main(body), capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("200000\n", "")

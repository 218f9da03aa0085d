"""Writes kernels as MLIR, compiles them with MLIR 22's own tools, and calls them through their C interface."""

import ctypes
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

LLVM = Path(os.environ.get("LLVM_ROOT", "/usr/lib/llvm-22"))
SECONDS_TO_COMPILE = 60
LIBC = ctypes.CDLL(None)
LIBC.free.argtypes = [ctypes.c_void_p]

VECTOR_PIPELINE = ["--sparsifier=enable-runtime-library=false vl=8 reassociate-fp-reductions=true"]
# --sparsifier lowers parallel loops to serial ones, so the threaded pipeline is spelled out.
THREADED_PIPELINE = """
    --sparsification-and-bufferization=parallelization-strategy=dense-outer-loop --sparse-storage-specifier-to-llvm
    --canonicalize --convert-linalg-to-loops --convert-scf-to-openmp --canonicalize --expand-realloc
    --expand-strided-metadata --lower-affine --finalize-memref-to-llvm --convert-scf-to-cf --convert-openmp-to-llvm
    --convert-to-llvm --reconcile-unrealized-casts
""".split()
PIPELINES = {"vectors": VECTOR_PIPELINE, "threads": THREADED_PIPELINE}


def kernel_text(subscripts, levels, dtype="float64", index_bits=32, op="mulf", zeroes=False):
    """`levels` has a letter a level, d or c, for each operand and the result; None is a dense tensor.

    Subscripts are as in einsum, or lists of affine expressions. A dense result is an argument, which
    gives only its sizes if the kernel `zeroes` it.
    """
    element = {"float64": "f64", "float32": "f32"}[str(dtype)]
    terms = subscripts.replace("->", ",").split(",") if isinstance(subscripts, str) else subscripts
    loops = sorted({letter for term in terms for index in term for letter in index if letter.isalpha()})

    def tensor(term, kinds):
        names = [f"d{dim}" for dim in range(len(term))]
        listed = ", ".join(
            f"{name} : {'dense' if kind == 'd' else 'compressed'}" for name, kind in zip(names, kinds or "")
        )
        fields = f"map = ({', '.join(names)}) -> ({listed}), posWidth = {index_bits}, crdWidth = {index_bits}"
        return f"tensor<{'?x' * len(term)}{element}{f', #sparse_tensor.encoding<{{ {fields} }}>' if kinds else ''}>"

    types, last = list(map(tensor, terms, levels)), len(terms) - 1
    lines = []
    if levels[-1]:
        for index in terms[-1]:
            source = next(number for number, term in enumerate(terms) if index in term)
            lines.append(f"%c{index} = arith.constant {terms[source].index(index)} : index")
            lines.append(f"%n{index} = tensor.dim %t{source}, %c{index} : {types[source]}")
        lines.append(f"%t{last} = tensor.empty({', '.join(f'%n{index}' for index in terms[-1])}) : {types[-1]}")
    output = f"%t{last}"
    if zeroes and not levels[-1]:
        lines.append(f"%zero = arith.constant 0.0 : {element}")
        lines.append(f"%zeros = linalg.fill ins(%zero : {element}) outs({output} : {types[-1]}) -> {types[-1]}")
        output = "%zeros"
    body, value = [], "%x0"
    steps = [(op, number) for number in range(1, last)] + [("addf", last)] * (len(loops) > len(terms[-1]))
    for name, number in steps:
        operands = f"%x{number}, {value}" if number == last else f"{value}, %x{number}"
        body.append(f"%v{number} = arith.{name} {operands} : {element}")
        value = f"%v{number}"
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(term)})>" for term in terms)
    iterators = ", ".join('"parallel"' if loop in terms[-1] else '"reduction"' for loop in loops)
    arguments = ", ".join(f"%t{number}: {type}" for number, type in enumerate(types[: last if levels[-1] else None]))
    inputs = f"{', '.join(f'%t{number}' for number in range(last))} : {', '.join(types[:last])}"
    return f"""
func.func @kernel({arguments}) -> {types[-1]} attributes {{llvm.emit_c_interface}} {{
  {" ".join(lines)}
  %r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}
      ins({inputs}) outs({output} : {types[-1]}) {{
    ^bb0({", ".join(f"%x{number}: {element}" for number in range(last + 1))}):
      {" ".join(body)}
      linalg.yield {value} : {element}
  }} -> {types[-1]}
  return %r : {types[-1]}
}}
"""


def compiled(text, pipeline):
    folder = Path(tempfile.gettempdir(), f"sparsa-benchmarks-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    library = folder / f"{hashlib.sha256(repr((text, PIPELINES[pipeline])).encode()).hexdigest()}.so"
    if not library.exists():
        data = text.encode()
        for tool, *flags in (
            ["mlir-opt", *PIPELINES[pipeline]],
            ["mlir-translate", "--mlir-to-llvmir"],
            ["opt", "-O3", "-mcpu=native", f"-mtriple={os.uname().machine}-linux-gnu"],
            ["llc", "-O3", "-mcpu=native", "--relocation-model=pic", "--filetype=obj"],
        ):
            command = [LLVM / "bin" / tool, *flags]
            data = subprocess.run(
                command, input=data, stdout=subprocess.PIPE, check=True, timeout=SECONDS_TO_COMPILE
            ).stdout
        library.with_suffix(".o").write_bytes(data)
        links = [f"-L{LLVM}/lib", f"-Wl,-rpath,{LLVM}/lib", "-lomp", "-lmlir_c_runner_utils"]
        subprocess.run(["cc", "-shared", library.with_suffix(".o"), "-o", library, *links], check=True)
    return ctypes.CDLL(str(library))._mlir_ciface_kernel


def descriptor(array):
    words = [array.ctypes.data] * 2 + [0, *array.shape, *(stride // array.itemsize for stride in array.strides)]
    return (ctypes.c_int64 * len(words))(*words)


def arguments_of(operand):
    """A sparse operand is its shape and its buffers."""
    if isinstance(operand, np.ndarray):
        return [descriptor(operand)]
    shape, buffers = operand
    return [*map(descriptor, buffers), *map(ctypes.c_int64, (*shape, *map(len, buffers)))]


class SparseResult:
    """Owns the buffers that a kernel returned."""

    def __init__(self, dtypes, rank):
        self.dtypes, self.rank = dtypes, rank
        self.words = (ctypes.c_int64 * (6 * len(dtypes) + rank))()

    def shape_and_buffers(self):
        count = len(self.dtypes)
        sizes = self.words[5 * count :]
        buffers = [
            np.frombuffer(
                ctypes.string_at(self.words[5 * number + 1], sizes[self.rank + number] * dtype.itemsize), dtype
            )
            for number, dtype in enumerate(self.dtypes)
        ]
        return tuple(sizes[: self.rank]), buffers

    def __del__(self):
        for number in range(len(self.dtypes)):
            LIBC.free(self.words[5 * number])


def calls(subscripts, levels, operands, shape, dtype, index_type, op="mulf"):
    """One call for each pipeline that applies."""
    dtype, index_type = np.dtype(dtype), np.dtype(index_type)
    text = kernel_text(subscripts, levels, dtype, 8 * index_type.itemsize, op)
    arguments = [argument for operand in operands for argument in arguments_of(operand)]
    returned = (ctypes.c_int64 * 16)()
    result_term = subscripts.partition("->")[2] if isinstance(subscripts, str) else subscripts[-1]
    # MLIR's threads need the outermost loop, i, to belong to a dense result.
    for pipeline in PIPELINES if "i" in result_term and not levels[-1] else ["vectors"]:
        kernel, output = compiled(text, pipeline), None if levels[-1] else descriptor(np.empty(shape, dtype))

        def into_dense(kernel=kernel, output=output, operands=operands):
            result = np.zeros(shape, dtype)
            output[0] = output[1] = ctypes.addressof(ctypes.c_char.from_buffer(result))
            kernel(returned, *arguments, output)
            return result

        def into_sparse(kernel=kernel, operands=operands):
            result = SparseResult([index_type] * (2 * levels[-1].count("c")) + [dtype], len(levels[-1]))
            kernel(result.words, *arguments)
            return result

        yield into_sparse if levels[-1] else into_dense

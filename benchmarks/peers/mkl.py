"""Intel MKL's inspector-executor routines, through ctypes, with handles kept."""

import ctypes
import sys
from ctypes import byref, c_void_p
from pathlib import Path

import numpy as np
import scipy.sparse as sp

MKL = ctypes.CDLL(str(next(Path(sys.prefix, "lib").glob("libmkl_rt.so*"), "libmkl_rt.so")))
PLAIN, TRANSPOSED, ROW_MAJOR, EXPECTED_CALLS = 10, 11, 101, 10_000


class Description(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("type", "mode", "diagonal")]


GENERAL = Description(20, 40, 50)


def address(array):
    return byref(ctypes.c_char.from_buffer(array))


class Routines:
    def __init__(self, case):
        self.case, self.is_wide = case, case.index_type.itemsize == 8
        self.integer = np.ctypeslib.as_ctypes_type(case.index_type)
        self.real = np.ctypeslib.as_ctypes_type(case.dtype)

    def __getitem__(self, name):
        name = name.replace("?", "d" if self.case.dtype == np.float64 else "s")
        return getattr(MKL, f"mkl_sparse_{name}{'_64' * self.is_wide}")

    def handle(self, matrix):
        handle, starts = Handle(self), matrix.indptr
        buffers = map(address, (starts, starts[1:], matrix.indices, matrix.data))
        assert self["?_create_csr"](byref(handle), 0, *map(self.integer, matrix.shape), *buffers) == 0
        return handle

    def optimized(self, hint, *arguments):
        handle = self.handle(self.case.A)
        self[hint](handle, *arguments, self.integer(EXPECTED_CALLS))
        self["optimize"](handle)
        return handle

    def times_vector(self, handle, operation, vector, length):
        routine, one, zero, source = self["?_mv"], self.real(1), self.real(0), address(vector)

        def run():
            result = np.empty(length, vector.dtype)
            routine(operation, one, handle, GENERAL, source, zero, address(result))
            return result

        return run

    def times_matrix(self, X):
        routine, one, zero, source, width = (
            self["?_mm"],
            self.real(1),
            self.real(0),
            address(X),
            self.integer(X.shape[1]),
        )
        handle = self.optimized("set_mm_hint", PLAIN, GENERAL, ROW_MAJOR, width)

        def run():
            result = np.empty((self.case.rows, X.shape[1]), X.dtype)
            routine(PLAIN, one, handle, GENERAL, ROW_MAJOR, source, width, width, zero, address(result), width)
            return result

        return run

    def making(self, name, *arguments, sorts=False, is_transposed=False):
        routine, order = self[name], self["order"]

        def run():
            result = Handle(self, is_transposed)
            assert routine(*arguments, byref(result)) == 0
            if sorts:
                order(result)
            return result

        return run


class Handle(c_void_p):
    def __init__(self, routines, is_transposed=False):
        self.routines, self.is_transposed, self.destroy = routines, is_transposed, routines["destroy"]

    def __del__(self):
        self.destroy(self)


def kernels(case):
    mkl = Routines(case)
    A, B = mkl.handle(case.A), mkl.handle(case.B)
    yield "spmv", mkl.times_vector(A, PLAIN, case.x, case.rows)
    yield "spmv optimized", mkl.times_vector(mkl.optimized("set_mv_hint", PLAIN, GENERAL), PLAIN, case.x, case.rows)
    yield "spmv transposed unhinted", mkl.times_vector(A, TRANSPOSED, case.y, case.columns)
    transposed = mkl.optimized("set_mv_hint", TRANSPOSED, GENERAL)
    yield "spmv transposed", mkl.times_vector(transposed, TRANSPOSED, case.y, case.columns)
    for width in case.widths:
        yield f"spmm {width}", mkl.times_matrix(case.dense(case.columns, width))
    if case.has_product:
        At = mkl.handle(case.At)
        yield "spgemm", mkl.making("spmm", PLAIN, A, At, sorts=True)
        yield "spgemm unsorted", mkl.making("spmm", PLAIN, A, At)
    yield "add", mkl.making("?_add", PLAIN, A, mkl.real(1), B, sorts=True)
    yield "to csc", mkl.making("convert_csr", A, TRANSPOSED, is_transposed=True)


def read(result):
    if isinstance(result, np.ndarray):
        return result
    mkl = result.routines
    base, rows, columns = ctypes.c_int(), mkl.integer(), mkl.integer()
    starts, ends, indices, values = (ctypes.POINTER(x)() for x in (mkl.integer, mkl.integer, mkl.integer, mkl.real))
    mkl["?_export_csr"](result, *map(byref, (base, rows, columns, starts, ends, indices, values)))
    positions = np.append(0, np.ctypeslib.as_array(ends, (rows.value,)))
    buffers = [np.ctypeslib.as_array(pointer, (positions[-1],)) for pointer in (values, indices)]
    matrix = sp.csr_array((*buffers, positions), (rows.value, columns.value), copy=True)
    return matrix.T if result.is_transposed else matrix

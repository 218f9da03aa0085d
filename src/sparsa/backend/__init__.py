"""From scf, memref, arith, math, complex and vector ops to LLVM IR, and on to machine code."""

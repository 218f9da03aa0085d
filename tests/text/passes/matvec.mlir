// RUN: --linalg-generalize-named-ops | GENERIC
// RUN: --sparsification | LOOPS
// RUN: --sparsification="vl=8" | VECTOR
// RUN: --pass-pipeline="builtin.module(sparsification, func.func(sparse-vectorization{vl=8}))" | VECTOR
// RUN: --sparsification="vl=8 vectorization-strategy=dense-inner-loop" | LOOPS
// RUN: --sparsification="vl=4 enable-vla-vectorization" | SCALABLE
// RUN: --sparsification="vl=8 enable-simd-index32" | NARROW
// RUN: --sparsification="vl=8 reassociate-fp-reductions=false" | LOOPS
// RUN: -sparsification=parallelization-strategy=2 | THREADS
// RUN: --sparse-compiler="vl=8 enable-x86vector" | LOWERED
// RUN: --sparse-tensor-codegen --sparse-storage-specifier-to-llvm | STRUCT
// RUN: --sparse-tensor-conversion | OPAQUE
// RUN: --sparsifier="test-bufferization-analysis-only" | ANALYSIS
// RUN: --sparsifier="vl=8" --emit=llvm | LLVM
// RUN: --sparsifier="vl=4 enable-arm-sve" --target aarch64-linux-gnu --emit=asm | SVE

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed), crdWidth = 32 }>

func.func @matvec(%a: tensor<?x?xf32, #CSR>, %x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %0 = linalg.matvec ins(%a, %x : tensor<?x?xf32, #CSR>, tensor<?xf32>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// GENERIC: linalg.generic {{.*}} iterator_types = ["parallel", "reduction"]
// GENERIC: arith.mulf
// GENERIC: arith.addf

// LOOPS: sparse_tensor.positions %arg0 {level = 1 : index}
// LOOPS: sparse_tensor.coordinates %arg0 {level = 1 : index}
// LOOPS: sparse_tensor.values %arg0
// LOOPS-NOT: {{vector|scf.parallel}}
// LOOPS: scf.for
// LOOPS-NOT: vector
// LOOPS: scf.for
// LOOPS-NOT: {{vector|linalg.generic}}
// LOOPS: bufferization.to_tensor

// VECTOR: vector.gather {{.*}} into vector<8xf32>
// VECTOR: vector.reduction <add>

// SCALABLE: vector.vscale
// SCALABLE: vector<[4]xf32>

// NARROW: vector.gather {{.*}} vector<8xi32>

// THREADS: scf.parallel
// THREADS: scf.for

// LOWERED-NOT: tensor<
// LOWERED: vector<8xf32>
// LOWERED-NOT: tensor<

// STRUCT: func.func @matvec({{.*}}!llvm.struct

// OPAQUE: func.func @matvec(%arg0: !llvm.ptr

// ANALYSIS: __inplace_operands_attr__ = ["true", "true", "true"]

// LLVM: define {{.*}}matvec
// LLVM: <8 x float>

// SVE: ld1w {{.*}}z{{[0-9]+}}.s

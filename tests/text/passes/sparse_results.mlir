// RUN: --sparsification --canonicalize --cse | CHECK
// RUN: --sparse-reinterpret-map | DEMAP
// RUN: --empty-tensor-to-alloc-tensor | ALLOC
// RUN: --sparse-assembler | ARRAYS
// RUN: --sparse-assembler="direct-out" | DIRECT

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#CSC = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed) }>
!CSR = tensor<8x8xf64, #CSR>
!CSC = tensor<8x4xf64, #CSC>

func.func @matmul(%a: !CSR) -> !CSR {
  %e = tensor.empty() : !CSR
  %0 = linalg.matmul ins(%a, %a : !CSR, !CSR) outs(%e : !CSR) -> !CSR
  return %0 : !CSR
}

// CHECK-LABEL: @matmul
// CHECK: scf.for
// CHECK: %[[VALUES:.*]]:4 = sparse_tensor.expand
// CHECK: scf.for
// CHECK: scf.for
// CHECK: memref.store {{.*}}, %[[VALUES]]#0
// CHECK: sparse_tensor.compress %[[VALUES]]#0, %[[VALUES]]#1, %[[VALUES]]#2
// CHECK: sparse_tensor.load {{.*}} hasInserts

// ALLOC: bufferization.alloc_tensor() : tensor<8x8xf64

// ARRAYS: func.func @matmul(%arg0: tensor<?xindex>, %arg1: tensor<?xindex>, %arg2: tensor<?xf64>, %arg3: tensor<?xindex>
// ARRAYS: sparse_tensor.assemble
// ARRAYS: call @_internal_matmul
// ARRAYS: sparse_tensor.disassemble
// ARRAYS: func.func private @_internal_matmul

// DIRECT: func.func @matmul({{.*}}%arg2: tensor<?xf64>) -> (memref<?xindex>, memref<?xindex>, memref<?xf64>)
// DIRECT: sparse_tensor.values

func.func private @negate(%a: !CSC) -> !CSC {
  %e = tensor.empty() : !CSC
  %0 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]} ins(%a : !CSC) outs(%e : !CSC) {
  ^bb0(%x: f64, %y: f64):
    %r = arith.negf %x : f64
    linalg.yield %r : f64
  } -> !CSC
  return %0 : !CSC
}

// CHECK-LABEL: @negate
// CHECK-NOT: sparse_tensor.expand
// CHECK: arith.negf
// CHECK: tensor.insert
// CHECK: sparse_tensor.load

// DEMAP: affine_map<(d0, d1) -> (d1, d0)>
// DEMAP-LABEL: @negate
// DEMAP: sparse_tensor.reinterpret_map %arg0 : tensor<8x4xf64, {{.*}} to tensor<4x8xf64
// DEMAP: linalg.generic
// DEMAP: sparse_tensor.reinterpret_map {{.*}} to tensor<8x4xf64

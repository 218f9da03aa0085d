// RUN: -tensor-copy-insertion="allow-return-allocs" | LOCAL
// RUN: -tensor-copy-insertion="bufferize-function-boundaries allow-return-allocs" | CHECK
// RUN: --tensor-copy-insertion="bufferize-function-boundaries test-bufferization-analysis-only" | ANALYSIS

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
!CSR = tensor<8x8xf64, #CSR>
!Dense = tensor<8x8xf64>

func.func @loaded() -> !CSR {
  %0 = bufferization.alloc_tensor() : !CSR
  %1 = sparse_tensor.load %0 : !CSR
  return %1 : !CSR
}

// LOCAL-LABEL: @loaded
// LOCAL: alloc_tensor() {bufferization.escape = [false]}
// CHECK-LABEL: @loaded
// CHECK: alloc_tensor() {bufferization.escape = [true]}

func.func @converted(%file: !llvm.ptr<i8>) -> (!CSR, !CSR) {
  %0 = bufferization.alloc_tensor() : !Dense
  %1 = sparse_tensor.convert %0 : !Dense to !CSR
  %2 = sparse_tensor.new %file : !llvm.ptr<i8> to !CSR
  %3 = sparse_tensor.convert %2 : !CSR to !CSR
  return %1, %3 : !CSR, !CSR
}

// CHECK-LABEL: @converted
// CHECK-NEXT: alloc_tensor() {bufferization.escape = [false]}
// CHECK-NEXT: sparse_tensor.convert {{.*}} {bufferization.escape = [true]}
// CHECK-NEXT: sparse_tensor.new {{.*}} {bufferization.escape = [true]}
// CHECK-NEXT: return

func.func @in_place(%a: !CSR, %d: !Dense, %out: !Dense) -> !Dense {
  %0 = linalg.matmul ins(%a, %d : !CSR, !Dense) outs(%out : !Dense) -> !Dense
  %1 = linalg.add ins(%0, %d : !Dense, !Dense) outs(%0 : !Dense) -> !Dense
  bufferization.dealloc_tensor %out : !Dense
  return %1 : !Dense
}

// LOCAL-LABEL: @in_place
// LOCAL-NEXT: alloc_tensor() copy(%arg2)
// CHECK-LABEL: @in_place
// CHECK-NEXT: linalg.matmul
// CHECK-NEXT: %[[NEW:.*]] = bufferization.alloc_tensor() {bufferization.escape = [true]}
// CHECK-NEXT: linalg.add {{.*}} outs(%[[NEW]] :

func.func @still_read(%a: !CSR, %d: !Dense, %out: !Dense) -> (!Dense, tensor<?x8xf64>) {
  %view = tensor.cast %out : !Dense to tensor<?x8xf64>
  %0 = linalg.matmul ins(%a, %d : !CSR, !Dense) outs(%out : !Dense) -> !Dense
  return %0, %view : !Dense, tensor<?x8xf64>
}

// CHECK-LABEL: @still_read
// CHECK: %[[COPY:.*]] = bufferization.alloc_tensor() copy(%arg2) {bufferization.escape = [true]}
// CHECK: outs(%[[COPY]] :
// ANALYSIS-LABEL: @still_read
// ANALYSIS: linalg.matmul {__inplace_operands_attr__ = ["true", "true", "false"]}

func.func @loops(%t: tensor<8xf64>, %u: tensor<8xf64>, %x: f64, %n: index) -> tensor<8xf64> {
  %0 = scf.for %i = %n to %n step %n iter_args(%carried = %t) -> tensor<8xf64> {
    %fresh = tensor.insert %x into %u[%i] : tensor<8xf64>
    %y = tensor.extract %fresh[%n] : tensor<8xf64>
    %next = tensor.insert %y into %carried[%i] : tensor<8xf64>
    scf.yield %next : tensor<8xf64>
  }
  return %0 : tensor<8xf64>
}

// CHECK-LABEL: @loops
// CHECK-NEXT: scf.for
// CHECK-NEXT: alloc_tensor() copy(%arg1) {bufferization.escape = [false]}
// CHECK-NOT: bufferization.alloc_tensor
// CHECK: return

// Each line of output follows its CHECK. Every buffer here is shared in another way.
#SV = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
#COO = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton)}>
#DCSR = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : compressed)}>
!D = tensor<3xf64>
!S = tensor<3xf64, #SV>
!M = tensor<2x2xf64, #DCSR>

func.func @show(%t: !D) {
  %c0 = arith.constant 0 : index
  %f0 = arith.constant 0.0 : f64
  %v = vector.transfer_read %t[%c0], %f0 : !D, vector<3xf64>
  vector.print %v : vector<3xf64>
  return
}

func.func @set(%t: !D, %x: f64) -> !D {
  %c0 = arith.constant 0 : index
  %r = tensor.insert %x into %t[%c0] : !D
  return %r : !D
}

func.func @twice(%t: !S) -> (!S, !S) {
  return %t, %t : !S, !S
}

func.func @packed() -> !S {
  %p = arith.constant dense<[0, 2]> : tensor<2xindex>
  %c = arith.constant dense<[0, 2]> : tensor<2xindex>
  %v = arith.constant dense<[7.0, 8.0]> : tensor<2xf64>
  %s = sparse_tensor.assemble (%p, %c), %v : (tensor<2xindex>, tensor<2xindex>), tensor<2xf64> to !S
  return %s : !S
}

func.func @show_sparse(%s: !S) {
  %d = sparse_tensor.convert %s : !S to !D
  call @show(%d) : (!D) -> ()
  return
}

func.func @constants_and_calls() {
  %f9 = arith.constant 9.0 : f64
  %k = arith.constant dense<[1.0, 2.0, 3.0]> : !D
  %a = call @set(%k, %f9) : (!D, f64) -> !D
  // CHECK: ( 9, 2, 3 )
  call @show(%a) : (!D) -> ()
  // CHECK: ( 1, 2, 3 )
  call @show(%k) : (!D) -> ()
  %s = call @packed() : () -> !S
  %x, %y = call @twice(%s) : (!S) -> (!S, !S)
  bufferization.dealloc_tensor %x : !S
  // CHECK: ( 7, 0, 8 )
  call @show_sparse(%y) : (!S) -> ()
  %n = arith.negf %s : !S
  // CHECK: ( -7, 0, -8 )
  call @show_sparse(%n) : (!S) -> ()
  return
}

func.func @stores_through_values(%flag: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %f5 = arith.constant 5.0 : f64
  %s = call @packed() : () -> !S
  %t = call @packed() : () -> !S
  %v = sparse_tensor.values %s : !S to memref<?xf64>
  %w = sparse_tensor.values %t : !S to memref<?xf64>
  %chosen = arith.select %flag, %v, %w : memref<?xf64>
  memref.store %f5, %chosen[%c1] : memref<?xf64>
  // CHECK: ( 7, 0, 5 )
  call @show_sparse(%s) : (!S) -> ()
  // CHECK: ( 7, 0, 8 )
  call @show_sparse(%t) : (!S) -> ()
  %x, %y = call @twice(%s) : (!S) -> (!S, !S)
  // The memref outlives its tensor.
  // CHECK: 5
  %kept = memref.load %v[%c1] : memref<?xf64>
  vector.print %kept : f64
  return
}

func.func @carried(%steps: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %k = arith.constant dense<[1.0, 2.0, 3.0]> : !D
  %r:2 = scf.for %i = %c0 to %steps step %c1 iter_args(%new = %k, %old = %k) -> (!D, !D) {
    %x = tensor.extract %new[%i] : !D
    %y = arith.addf %x, %x : f64
    %next = tensor.insert %y into %new[%i] : !D
    scf.yield %next, %new : !D, !D
  }
  // CHECK: ( 2, 4, 3 )
  call @show(%r#0) : (!D) -> ()
  // CHECK: ( 2, 2, 3 )
  call @show(%r#1) : (!D) -> ()
  return
}

func.func @swapped(%steps: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = memref.alloca() : memref<9000xindex>
  %b = memref.alloca() : memref<9000xindex>
  memref.store %steps, %a[%c0] : memref<9000xindex>
  %r:2 = scf.for %i = %c0 to %steps step %c1 iter_args(%from = %a, %to = %b) -> (memref<9000xindex>, memref<9000xindex>) {
    %x = memref.load %from[%c0] : memref<9000xindex>
    %y = arith.addi %x, %x : index
    memref.store %y, %to[%c0] : memref<9000xindex>
    scf.yield %to, %from : memref<9000xindex>, memref<9000xindex>
  }
  // CHECK: 8
  %last = memref.load %a[%c0] : memref<9000xindex>
  vector.print %last : index
  return
}

func.func @sum(%a: !M, %b: !M) -> !M {
  %e = tensor.empty() : !M
  %r = linalg.add ins(%a, %b : !M, !M) outs(%e : !M) -> !M
  return %r : !M
}

func.func @all_zero() {
  %zeros = arith.constant dense<0.0> : tensor<2x2xf64>
  %some = arith.constant dense<[[0.0, 4.0], [6.0, 0.0]]> : tensor<2x2xf64>
  %z = sparse_tensor.convert %zeros : tensor<2x2xf64> to !M
  %s = sparse_tensor.convert %some : tensor<2x2xf64> to !M
  %r = call @sum(%z, %s) : (!M, !M) -> !M
  %coo = sparse_tensor.convert %r : !M to tensor<2x2xf64, #COO>
  %columns = sparse_tensor.coordinates %coo {level = 1 : index} : tensor<2x2xf64, #COO> to memref<?xindex, strided<[?], offset: ?>>
  %c0 = arith.constant 0 : index
  // CHECK: 1
  %first = memref.load %columns[%c0] : memref<?xindex, strided<[?], offset: ?>>
  vector.print %first : index
  // CHECK: 0
  %absent = tensor.extract %z[%c0, %c0] : !M
  vector.print %absent : f64
  return
}

func.func @main() {
  %true = arith.constant true
  %c2 = arith.constant 2 : index
  call @constants_and_calls() : () -> ()
  call @stores_through_values(%true) : (i1) -> ()
  call @carried(%c2) : (index) -> ()
  call @swapped(%c2) : (index) -> ()
  call @all_zero() : () -> ()
  return
}

// RUN: --inline | INLINE
// RUN: --pass-pipeline=builtin.module(inline{inlining-threshold=1}) | THRESHOLD
// RUN: --loop-invariant-code-motion | HOIST
// RUN: --test-tensor-copy-insertion=bufferize-function-boundaries=True | COPY
// RUN: --sparsification --one-shot-bufferize="copy-before-write bufferize-function-boundaries" | BUFFERS

#SV = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>

// INLINE-NOT: @twice
// THRESHOLD: func.func private @twice
func.func private @twice(%x: index) -> index {
  %r = arith.addi %x, %x : index
  return %r : index
}

// INLINE: func.func private @forever
// INLINE-NEXT: arith.addi
// INLINE-NEXT: call @forever
func.func private @forever(%x: index) -> index {
  %y = call @twice(%x) : (index) -> index
  %r = call @forever(%y) : (index) -> index
  return %r : index
}

// INLINE: func.func @loops
// INLINE-NOT: @twice
// INLINE: call @forever
// HOIST: func.func @loops
// HOIST: sparse_tensor.positions
// HOIST-NEXT: arith.muli
// HOIST-NEXT: scf.for
// HOIST-NEXT: arith.addi
// HOIST-NEXT: scf.for
// HOIST-NEXT: arith.divui
// HOIST-NEXT: memref.load
func.func @loops(%a: tensor<8xf32, #SV>, %n: index, %out: memref<?xindex>) {
  %c1 = arith.constant 1 : index
  scf.for %i = %c1 to %n step %c1 {
    scf.for %j = %c1 to %n step %c1 {
      %positions = sparse_tensor.positions %a {level = 0 : index} : tensor<8xf32, #SV> to memref<?xindex>
      %square = arith.muli %n, %n : index
      %sum = arith.addi %square, %i : index
      %ratio = arith.divui %square, %n : index
      %end = memref.load %positions[%ratio] : memref<?xindex>
      %x = func.call @twice(%end) : (index) -> index
      %y = func.call @forever(%x) : (index) -> index
      memref.store %y, %out[%sum] : memref<?xindex>
    }
  }
  return
}

// COPY: func.func @both
// COPY: %[[COPY:.*]] = bufferization.alloc_tensor() copy(%arg0) : tensor<8xf32>
// COPY-NEXT: tensor.insert %arg1 into %[[COPY]]
// BUFFERS: func.func @both(%{{.*}}: memref<8xf32>, %{{.*}}: f32, %{{.*}}: index) -> (memref<8xf32>, memref<8xf32>)
// BUFFERS-NOT: tensor<
func.func @both(%t: tensor<8xf32>, %x: f32, %i: index) -> (tensor<8xf32>, tensor<8xf32>) {
  %u = tensor.insert %x into %t[%i] : tensor<8xf32>
  return %t, %u : tensor<8xf32>, tensor<8xf32>
}

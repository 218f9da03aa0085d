// Each line of output follows its CHECK. The program frees its own memrefs, through aliases.
#SV = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
memref.global "private" @counter : memref<2xf64> = dense<[1.0, 2.0]>

func.func private @printI64(i64)
func.func private @printNewline()

func.func @first(%m: memref<*xf64>) -> f64 {
  %c0 = arith.constant 0 : index
  %ranked = memref.cast %m : memref<*xf64> to memref<?xf64, strided<[?], offset: ?>>
  %x = memref.load %ranked[%c0] : memref<?xf64, strided<[?], offset: ?>>
  return %x : f64
}

func.func @same(%m: memref<?xf64>) -> memref<?xf64> {
  return %m : memref<?xf64>
}

func.func @show(%m: memref<?xf64>) {
  %c1 = arith.constant 1 : index
  %x = memref.load %m[%c1] : memref<?xf64>
  vector.print %x : f64
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c9 = arith.constant 9 : index
  %f3 = arith.constant 3.0 : f64
  %m = memref.alloc(%c2) : memref<?xf64>
  %alias = call @same(%m) : (memref<?xf64>) -> memref<?xf64>
  memref.store %f3, %alias[%c1] : memref<?xf64>
  // CHECK: 3
  call @show(%m) : (memref<?xf64>) -> ()
  %grown:2 = scf.for %i = %c0 to %c9 step %c1 iter_args(%buffer = %m, %size = %c2) -> (memref<?xf64>, index) {
    %next:2 = sparse_tensor.push_back %size, %buffer, %f3 : index, memref<?xf64>, f64
    scf.yield %next#0, %next#1 : memref<?xf64>, index
  }
  // CHECK: 11
  vector.print %grown#1 : index
  memref.dealloc %grown#0 : memref<?xf64>

  %global = memref.get_global @counter : memref<2xf64>
  %open = memref.cast %global : memref<2xf64> to memref<?xf64>
  memref.store %f3, %open[%c1] : memref<?xf64>
  // CHECK: 3
  call @show(%open) : (memref<?xf64>) -> ()

  %tail = memref.subview %global[1] [1] [1] : memref<2xf64> to memref<1xf64, strided<[1], offset: 1>>
  %unranked = memref.cast %tail : memref<1xf64, strided<[1], offset: 1>> to memref<*xf64>
  %x = call @first(%unranked) : (memref<*xf64>) -> f64
  %whole = arith.fptosi %x : f64 to i64
  // CHECK: 3
  call @printI64(%whole) : (i64) -> ()
  call @printNewline() : () -> ()

  // Older programs free the buffer of a tensor.
  %k = arith.constant dense<[4.0, 5.0]> : tensor<2xf64>
  %s = sparse_tensor.convert %k : tensor<2xf64> to tensor<2xf64, #SV>
  %d = sparse_tensor.convert %s : tensor<2xf64, #SV> to tensor<?xf64>
  %seen = bufferization.to_buffer %d : tensor<?xf64> to memref<?xf64>
  // CHECK: 5
  call @show(%seen) : (memref<?xf64>) -> ()
  memref.dealloc %seen : memref<?xf64>
  return
}

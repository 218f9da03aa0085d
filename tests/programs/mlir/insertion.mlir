// tensor.insert and load, in straight code, loops and branches; expand and compress.
#SV = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#DD = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : dense)}>
#ROWS = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : dense)}>
#CCOO = #sparse_tensor.encoding<{map = (i, j, k) -> (i : compressed, j : compressed(nonunique), k : singleton)}>
#CDC = #sparse_tensor.encoding<{map = (i, j, k) -> (i : compressed, j : dense, k : compressed)}>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %c8 = arith.constant 8 : index
  %c9 = arith.constant 9 : index
  %f1 = arith.constant 1.0 : f64
  %f2 = arith.constant 2.0 : f64
  %f3 = arith.constant 3.0 : f64
  %f4 = arith.constant 4.0 : f64
  %f5 = arith.constant 5.0 : f64
  %0 = tensor.empty() : tensor<1024xf64, #SV>
  %1 = scf.for %i = %c0 to %c8 step %c1 iter_args(%t = %0) -> tensor<1024xf64, #SV> {
    %r = arith.remui %i, %c3 : index
    %keep = arith.cmpi ne, %r, %c0 : index
    %next = scf.if %keep -> tensor<1024xf64, #SV> {
      %at = arith.muli %i, %c9 : index
      %u = tensor.insert %f2 into %t[%at] : tensor<1024xf64, #SV>
      scf.yield %u : tensor<1024xf64, #SV>
    } else {
      scf.yield %t : tensor<1024xf64, #SV>
    }
    scf.yield %next : tensor<1024xf64, #SV>
  }
  %2 = sparse_tensor.load %1 hasInserts : tensor<1024xf64, #SV>
  sparse_tensor.print %2 : tensor<1024xf64, #SV>
  %a0 = tensor.empty() : tensor<5x4x3xf64, #CCOO>
  %a1 = tensor.insert %f1 into %a0[%c3, %c0, %c1] : tensor<5x4x3xf64, #CCOO>
  %a2 = tensor.insert %f2 into %a1[%c3, %c0, %c2] : tensor<5x4x3xf64, #CCOO>
  %a3 = tensor.insert %f3 into %a2[%c4, %c2, %c0] : tensor<5x4x3xf64, #CCOO>
  %a4 = sparse_tensor.load %a3 hasInserts : tensor<5x4x3xf64, #CCOO>
  sparse_tensor.print %a4 : tensor<5x4x3xf64, #CCOO>
  %b0 = tensor.empty() : tensor<5x4x3xf64, #CDC>
  %b1 = tensor.insert %f1 into %b0[%c3, %c0, %c1] : tensor<5x4x3xf64, #CDC>
  %b2 = tensor.insert %f3 into %b1[%c4, %c2, %c0] : tensor<5x4x3xf64, #CDC>
  %b3 = sparse_tensor.load %b2 hasInserts : tensor<5x4x3xf64, #CDC>
  sparse_tensor.print %b3 : tensor<5x4x3xf64, #CDC>
  %r0 = bufferization.alloc_tensor() : tensor<4x3xf64, #ROWS>
  %r1 = tensor.insert %f1 into %r0[%c0, %c0] : tensor<4x3xf64, #ROWS>
  %r2 = tensor.insert %f2 into %r1[%c2, %c2] : tensor<4x3xf64, #ROWS>
  %r3 = sparse_tensor.load %r2 hasInserts : tensor<4x3xf64, #ROWS>
  sparse_tensor.print %r3 : tensor<4x3xf64, #ROWS>
  %d0 = tensor.empty() : tensor<2x3xf64, #DD>
  %d1 = tensor.insert %f4 into %d0[%c1, %c1] : tensor<2x3xf64, #DD>
  %d2 = sparse_tensor.load %d1 hasInserts : tensor<2x3xf64, #DD>
  sparse_tensor.print %d2 : tensor<2x3xf64, #DD>
  %true = arith.constant true
  %e0 = tensor.empty() : tensor<3x8xf64, #CSR>
  %values, %filled, %added, %count = sparse_tensor.expand %e0 : tensor<3x8xf64, #CSR> to memref<?xf64>, memref<?xi1>, memref<?xindex>
  memref.store %f5, %values[%c6] : memref<?xf64>
  memref.store %true, %filled[%c6] : memref<?xi1>
  memref.store %c6, %added[%c0] : memref<?xindex>
  memref.store %f3, %values[%c2] : memref<?xf64>
  memref.store %true, %filled[%c2] : memref<?xi1>
  memref.store %c2, %added[%c1] : memref<?xindex>
  %e1 = sparse_tensor.compress %values, %filled, %added, %c2 into %e0[%c2] : memref<?xf64>, memref<?xi1>, memref<?xindex>, tensor<3x8xf64, #CSR>
  %e2 = sparse_tensor.load %e1 hasInserts : tensor<3x8xf64, #CSR>
  sparse_tensor.print %e2 : tensor<3x8xf64, #CSR>
  return
}

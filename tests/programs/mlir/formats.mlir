// Printing and visiting every kind of level, with and without entries.
#SV = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#DCSC = #sparse_tensor.encoding<{map = (i, j) -> (j : compressed, i : compressed)}>
#COO = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton)}>
#UCOO = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique, nonordered), j : singleton(nonordered))}>
#DD = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : dense)}>
#LOOSE = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : loose_compressed)}>
#BSC = #sparse_tensor.encoding<{map = (i, j) -> (j floordiv 2 : dense, i floordiv 2 : compressed, j mod 2 : dense, i mod 2 : dense)}>
#DCOO = #sparse_tensor.encoding<{map = (i, j, k) -> (i : dense, j : compressed(nonunique), k : singleton)}>
#CDC = #sparse_tensor.encoding<{map = (i, j, k) -> (i : compressed, j : dense, k : compressed)}>

func.func @main() {
  %x = arith.constant dense<[[1, 0, 2, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 0, 0], [0, 0, 3, 4, 0, 5, 0, 0]]> : tensor<4x8xi32>
  %0 = sparse_tensor.convert %x : tensor<4x8xi32> to tensor<4x8xi32, #LOOSE>
  sparse_tensor.print %0 : tensor<4x8xi32, #LOOSE>
  %1 = sparse_tensor.convert %x : tensor<4x8xi32> to tensor<4x8xi32, #BSC>
  sparse_tensor.print %1 : tensor<4x8xi32, #BSC>
  %2 = sparse_tensor.convert %x : tensor<4x8xi32> to tensor<4x8xi32, #UCOO>
  sparse_tensor.print %2 : tensor<4x8xi32, #UCOO>
  %3 = sparse_tensor.reorder_coo quick_sort %2 : tensor<4x8xi32, #UCOO> to tensor<4x8xi32, #COO>
  sparse_tensor.print %3 : tensor<4x8xi32, #COO>
  %4 = sparse_tensor.convert %1 : tensor<4x8xi32, #BSC> to tensor<4x8xi32, #CSR>
  sparse_tensor.print %4 : tensor<4x8xi32, #CSR>
  %5 = sparse_tensor.convert %x : tensor<4x8xi32> to tensor<4x8xi32, #DD>
  sparse_tensor.print %5 : tensor<4x8xi32, #DD>
  %6 = sparse_tensor.convert %5 : tensor<4x8xi32, #DD> to tensor<4x8xi32, #DCSC>
  sparse_tensor.print %6 : tensor<4x8xi32, #DCSC>
  %e0 = tensor.empty() : tensor<2x3xf32, #LOOSE>
  %e1 = tensor.empty() : tensor<2x3xf32, #DD>
  %e2 = tensor.empty() : tensor<2x3x2xf32, #DCOO>
  %e3 = tensor.empty() : tensor<2x3x2xf32, #CDC>
  sparse_tensor.print %e0 : tensor<2x3xf32, #LOOSE>
  sparse_tensor.print %e1 : tensor<2x3xf32, #DD>
  sparse_tensor.print %e2 : tensor<2x3x2xf32, #DCOO>
  sparse_tensor.print %e3 : tensor<2x3x2xf32, #CDC>
  %literal = arith.constant sparse<[[1, 0], [0, 1], [0, 0]], [1.0, 0.0, 3.0]> : tensor<2x2xf32>
  sparse_tensor.foreach in %literal {order = affine_map<(i, j) -> (j, i)>} : tensor<2x2xf32> do {
    ^bb0(%i: index, %j: index, %v: f32):
      vector.print %i : index
      vector.print %j : index
      vector.print %v : f32
  }
  %dense = arith.constant dense<[[1.0, 0.0], [5.0, 6.0]]> : tensor<2x2xf32>
  sparse_tensor.foreach in %dense : tensor<2x2xf32> do {
    ^bb0(%i: index, %j: index, %v: f32):
      vector.print %v : f32
  }
  sparse_tensor.foreach in %1 : tensor<4x8xi32, #BSC> do {
    ^bb0(%i: index, %j: index, %v: i32):
      vector.print %j : index
  }
  %h = arith.constant dense<[0.1, 0.0, 3.0]> : tensor<3xbf16>
  %hs = sparse_tensor.convert %h : tensor<3xbf16> to tensor<3xbf16, #SV>
  sparse_tensor.print %hs : tensor<3xbf16, #SV>
  %cat = sparse_tensor.concatenate %x, %4 {dimension = 1 : index} : tensor<4x8xi32>, tensor<4x8xi32, #CSR> to tensor<4x16xi32, #DD>
  sparse_tensor.print %cat : tensor<4x16xi32, #DD>
  return
}

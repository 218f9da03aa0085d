// Concatenation, reshapes, slices and padding, between dense and sparse.
#SV = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#CSC = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>
#DCSR = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : compressed)}>
#COO = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton)}>
#ROWS = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : dense)}>
#CCC = #sparse_tensor.encoding<{map = (i, j, k) -> (i : compressed, j : compressed, k : compressed)}>
#SLICE = #sparse_tensor.encoding<{map = (i : #sparse_tensor<slice(1, 3, 1)>, j : #sparse_tensor<slice(0, 2, 2)>) -> (i : dense, j : compressed)}>
#DYNSLICE = #sparse_tensor.encoding<{map = (i : #sparse_tensor<slice(?, ?, ?)>, j : #sparse_tensor<slice(?, ?, ?)>) -> (i : compressed(nonunique), j : singleton)}>

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %f7 = arith.constant 7.0 : f64
  %d = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 3.0, 0.0, 4.0], [5.0, 6.0, 0.0, 0.0], [0.0, 0.0, 7.0, 8.0]]> : tensor<4x4xf64>
  %z = arith.constant sparse<[[0, 1], [1, 2]], [0.0, 9.0]> : tensor<2x4xf64>
  %a = sparse_tensor.convert %d : tensor<4x4xf64> to tensor<4x4xf64, #CSR>
  %b = sparse_tensor.convert %z : tensor<2x4xf64> to tensor<2x4xf64, #CSC>
  %0 = sparse_tensor.concatenate %a, %b, %d {dimension = 0 : index} : tensor<4x4xf64, #CSR>, tensor<2x4xf64, #CSC>, tensor<4x4xf64> to tensor<10x4xf64, #DCSR>
  sparse_tensor.print %0 : tensor<10x4xf64, #DCSR>
  %1 = sparse_tensor.concatenate %a, %d {dimension = 1 : index} : tensor<4x4xf64, #CSR>, tensor<4x4xf64> to tensor<4x8xf64>
  %pad0 = arith.constant -1.0 : f64
  %z0 = arith.constant 0 : index
  %read0 = vector.transfer_read %1[%z0, %z0], %pad0 : tensor<4x8xf64>, vector<4x8xf64>
  vector.print %read0 : vector<4x8xf64>
  %2 = sparse_tensor.concatenate %a, %a {dimension = 1 : index} : tensor<4x4xf64, #CSR>, tensor<4x4xf64, #CSR> to tensor<?x?xf64, #ROWS>
  sparse_tensor.print %2 : tensor<?x?xf64, #ROWS>
  %rows = sparse_tensor.convert %z : tensor<2x4xf64> to tensor<2x4xf64, #CSR>
  %3 = tensor.collapse_shape %rows [[0, 1]] : tensor<2x4xf64, #CSR> into tensor<8xf64, #SV>
  sparse_tensor.print %3 : tensor<8xf64, #SV>
  %4 = tensor.expand_shape %a [[0], [1, 2]] output_shape [4, 2, 2] : tensor<4x4xf64, #CSR> into tensor<4x2x2xf64, #CCC>
  sparse_tensor.print %4 : tensor<4x2x2xf64, #CCC>
  %6 = tensor.expand_shape %3 [[0, 1]] output_shape [4, 2] : tensor<8xf64, #SV> into tensor<4x2xf64>
  %pad1 = arith.constant -1.0 : f64
  %z1 = arith.constant 0 : index
  %read1 = vector.transfer_read %6[%z1, %z1], %pad1 : tensor<4x2xf64>, vector<4x2xf64>
  vector.print %read1 : vector<4x2xf64>
  %shape = arith.constant dense<[2, 8]> : tensor<2xi32>
  %7 = tensor.reshape %a(%shape) : (tensor<4x4xf64, #CSR>, tensor<2xi32>) -> tensor<2x8xf64, #DCSR>
  sparse_tensor.print %7 : tensor<2x8xf64, #DCSR>
  %s = tensor.extract_slice %a[1, 0][3, 2][1, 2] : tensor<4x4xf64, #CSR> to tensor<3x2xf64, #SLICE>
  sparse_tensor.foreach in %s : tensor<3x2xf64, #SLICE> do {
    ^bb0(%i: index, %j: index, %v: f64):
      vector.print %i : index
      vector.print %j : index
      vector.print %v : f64
  }
  %coo = sparse_tensor.convert %d : tensor<4x4xf64> to tensor<4x4xf64, #COO>
  %t = tensor.extract_slice %coo[%c1, %c1][%c2, %c2][%c2, %c1] : tensor<4x4xf64, #COO> to tensor<?x?xf64, #DYNSLICE>
  call @bounds(%t) : (tensor<?x?xf64, #DYNSLICE>) -> ()
  %w = tensor.extract_slice %d[0, 1][2, 3][1, 1] : tensor<4x4xf64> to tensor<2x3xf64>
  %o = tensor.empty() : tensor<3x3xf64, #CSR>
  %8 = linalg.matmul ins(%s, %w : tensor<3x2xf64, #SLICE>, tensor<2x3xf64>) outs(%o : tensor<3x3xf64, #CSR>) -> tensor<3x3xf64, #CSR>
  sparse_tensor.print %8 : tensor<3x3xf64, #CSR>
  %row = tensor.extract_slice %d[2, 0][1, 4][1, 1] : tensor<4x4xf64> to tensor<4xf64>
  %put = tensor.insert_slice %row into %d[0, 3][4, 1][1, 1] : tensor<4xf64> into tensor<4x4xf64>
  %padded = tensor.pad %put low[1, 0] high[0, 2] {
    ^bb0(%i: index, %j: index):
      tensor.yield %f7 : f64
  } : tensor<4x4xf64> to tensor<5x6xf64>
  %pad2 = arith.constant -1.0 : f64
  %z2 = arith.constant 0 : index
  %read2 = vector.transfer_read %padded[%z2, %z2], %pad2 : tensor<5x6xf64>, vector<5x6xf64>
  vector.print %read2 : vector<5x6xf64>
  return
}
func.func @bounds(%t: tensor<?x?xf64, #DYNSLICE>) {
  %f0 = arith.constant 0.0 : f64
  %offset = sparse_tensor.slice.offset %t at 1 : tensor<?x?xf64, #DYNSLICE>
  %stride = sparse_tensor.slice.stride %t at 0 : tensor<?x?xf64, #DYNSLICE>
  vector.print %offset : index
  vector.print %stride : index
  %sum = sparse_tensor.foreach in %t init(%f0) : tensor<?x?xf64, #DYNSLICE>, f64 -> f64 do {
    ^bb0(%i: index, %j: index, %v: f64, %so_far: f64):
      %more = arith.addf %so_far, %v : f64
      sparse_tensor.yield %more : f64
  }
  vector.print %sum : f64
  return
}

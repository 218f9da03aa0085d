// Conversions between formats, from dense and sparse literals, with a stored zero.
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#CSC = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>
#DCSC = #sparse_tensor.encoding<{map = (i, j) -> (j : compressed, i : compressed)}>
#COO = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton)}>
#SOA = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton(soa))}>
#DD = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : dense)}>
#ROWS = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : dense)}>
#BSR = #sparse_tensor.encoding<{map = (i, j) -> (i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense)}>
#BSC = #sparse_tensor.encoding<{map = (i, j) -> (j floordiv 2 : dense, i floordiv 2 : compressed, j mod 2 : dense, i mod 2 : dense)}>
#DSDD = #sparse_tensor.encoding<{map = (i, j, k, l) -> (i : dense, j : compressed, k : dense, l : dense)}>
#NV24 = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j floordiv 4 : dense, j mod 4 : structured[2, 4]), crdWidth = 8}>
#CSR32 = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32}>

func.func @main() {
  %d = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 3.0, 0.0, 4.0], [5.0, 6.0, 0.0, 0.0], [0.0, 0.0, 7.0, 8.0]]> : tensor<4x4xf64>
  %0 = sparse_tensor.convert %d : tensor<4x4xf64> to tensor<4x4xf64, #CSR>
  sparse_tensor.print %0 : tensor<4x4xf64, #CSR>
  %1 = sparse_tensor.convert %0 : tensor<4x4xf64, #CSR> to tensor<?x?xf64, #CSC>
  sparse_tensor.print %1 : tensor<?x?xf64, #CSC>
  %2 = sparse_tensor.convert %1 : tensor<?x?xf64, #CSC> to tensor<?x?xf64, #COO>
  sparse_tensor.print %2 : tensor<?x?xf64, #COO>
  %3 = sparse_tensor.convert %d : tensor<4x4xf64> to tensor<4x4xf64, #BSR>
  sparse_tensor.print %3 : tensor<4x4xf64, #BSR>
  %4 = sparse_tensor.convert %3 : tensor<4x4xf64, #BSR> to tensor<4x4xf64, #DCSC>
  sparse_tensor.print %4 : tensor<4x4xf64, #DCSC>
  %5 = sparse_tensor.convert %d : tensor<4x4xf64> to tensor<4x4xf64, #NV24>
  sparse_tensor.print %5 : tensor<4x4xf64, #NV24>
  %6 = sparse_tensor.convert %0 : tensor<4x4xf64, #CSR> to tensor<4x4xf64, #DD>
  sparse_tensor.print %6 : tensor<4x4xf64, #DD>
  %7 = sparse_tensor.convert %3 : tensor<4x4xf64, #BSR> to tensor<4x4xf64, #BSC>
  sparse_tensor.print %7 : tensor<4x4xf64, #BSC>
  %s = arith.constant sparse<[[3, 1], [0, 2], [1, 1]], [1.5, 0.0, -2.5]> : tensor<4x4xf64>
  %8 = sparse_tensor.convert %s : tensor<4x4xf64> to tensor<4x4xf64, #SOA>
  sparse_tensor.print %8 : tensor<4x4xf64, #SOA>
  %9 = sparse_tensor.convert %s : tensor<4x4xf64> to tensor<4x4xf64, #ROWS>
  sparse_tensor.print %9 : tensor<4x4xf64, #ROWS>
  %10 = sparse_tensor.convert %0 : tensor<4x4xf64, #CSR> to tensor<4x4xf32, #CSR32>
  sparse_tensor.print %10 : tensor<4x4xf32, #CSR32>
  %back = sparse_tensor.convert %4 : tensor<4x4xf64, #DCSC> to tensor<4x4xf64>
  %pad0 = arith.constant -1.0 : f64
  %z0 = arith.constant 0 : index
  %read0 = vector.transfer_read %back[%z0, %z0], %pad0 : tensor<4x4xf64>, vector<4x4xf64>
  vector.print %read0 : vector<4x4xf64>
  %pad1 = arith.constant -1.0 : f64
  %z1 = arith.constant 0 : index
  %read1 = vector.transfer_read %s[%z1, %z1], %pad1 : tensor<4x4xf64>, vector<4x4xf64>
  vector.print %read1 : vector<4x4xf64>
  %11 = sparse_tensor.reinterpret_map %3 : tensor<4x4xf64, #BSR> to tensor<2x2x2x2xf64, #DSDD>
  sparse_tensor.print %11 : tensor<2x2x2x2xf64, #DSDD>
  bufferization.dealloc_tensor %0 : tensor<4x4xf64, #CSR>
  bufferization.dealloc_tensor %back : tensor<4x4xf64>
  return
}

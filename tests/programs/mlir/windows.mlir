// Convolutions and pooling with sparse inputs, filters and outputs.
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#CSC = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>
#DCSR = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : compressed)}>
#ROWS = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : dense)}>
#CDCC = #sparse_tensor.encoding<{map = (n, h, w, c) -> (n : compressed, h : dense, w : compressed, c : compressed)}>
#CCCC = #sparse_tensor.encoding<{map = (n, h, w, c) -> (n : compressed, h : compressed, w : compressed, c : compressed)}>

func.func @main() {
  %image = arith.constant dense<[[[[0.0, 1.0], [0.0, 0.0], [0.0, 0.0], [1.0, 2.0], [0.0, 0.0]], [[0.0, 0.0], [0.0, 0.0], [3.0, 0.0], [0.0, 0.0], [0.0, 0.0]], [[0.0, 0.0], [1.0, 2.0], [0.0, 0.0], [0.0, 0.0], [2.0, 3.0]], [[3.0, 0.0], [0.0, 0.0], [0.0, 0.0], [0.0, 1.0], [0.0, 0.0]], [[0.0, 0.0], [0.0, 0.0], [2.0, 3.0], [0.0, 0.0], [0.0, 0.0]]]]> : tensor<1x5x5x2xf64>
  %filter = arith.constant dense<[[[[1.0], [0.0]], [[0.0], [0.0]]], [[[2.0], [-1.0]], [[0.0], [3.0]]]]> : tensor<2x2x2x1xf64>
  %cccc = sparse_tensor.convert %image : tensor<1x5x5x2xf64> to tensor<1x5x5x2xf64, #CCCC>
  %cdcc = sparse_tensor.convert %image : tensor<1x5x5x2xf64> to tensor<1x5x5x2xf64, #CDCC>
  %thin = sparse_tensor.convert %filter : tensor<2x2x2x1xf64> to tensor<2x2x2x1xf64, #CDCC>
  %o0 = tensor.empty() : tensor<1x4x4x1xf64, #CCCC>
  %0 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%cccc, %filter : tensor<1x5x5x2xf64, #CCCC>, tensor<2x2x2x1xf64>) outs(%o0 : tensor<1x4x4x1xf64, #CCCC>) -> tensor<1x4x4x1xf64, #CCCC>
  sparse_tensor.print %0 : tensor<1x4x4x1xf64, #CCCC>
  %o1 = tensor.empty() : tensor<1x4x4x1xf64, #CDCC>
  %1 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%cdcc, %filter : tensor<1x5x5x2xf64, #CDCC>, tensor<2x2x2x1xf64>) outs(%o1 : tensor<1x4x4x1xf64, #CDCC>) -> tensor<1x4x4x1xf64, #CDCC>
  sparse_tensor.print %1 : tensor<1x4x4x1xf64, #CDCC>
  %o2 = arith.constant dense<1.0> : tensor<1x2x2x1xf64>
  %2 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<2> : tensor<2xi64>}
      ins(%cccc, %filter : tensor<1x5x5x2xf64, #CCCC>, tensor<2x2x2x1xf64>) outs(%o2 : tensor<1x2x2x1xf64>) -> tensor<1x2x2x1xf64>
  %pad0 = arith.constant -1.0 : f64
  %z0 = arith.constant 0 : index
  %read0 = vector.transfer_read %2[%z0, %z0, %z0, %z0], %pad0 : tensor<1x2x2x1xf64>, vector<1x2x2x1xf64>
  vector.print %read0 : vector<1x2x2x1xf64>
  %o3 = arith.constant dense<1.0> : tensor<1x3x3x1xf64>
  %3 = linalg.conv_2d_nhwc_hwcf {dilations = dense<2> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%cdcc, %filter : tensor<1x5x5x2xf64, #CDCC>, tensor<2x2x2x1xf64>) outs(%o3 : tensor<1x3x3x1xf64>) -> tensor<1x3x3x1xf64>
  %pad1 = arith.constant -1.0 : f64
  %z1 = arith.constant 0 : index
  %read1 = vector.transfer_read %3[%z1, %z1, %z1, %z1], %pad1 : tensor<1x3x3x1xf64>, vector<1x3x3x1xf64>
  vector.print %read1 : vector<1x3x3x1xf64>
  %o4 = arith.constant dense<1.0> : tensor<1x3x3x1xf64>
  %4 = linalg.conv_2d_nhwc_hwcf {dilations = dense<2> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%cdcc, %thin : tensor<1x5x5x2xf64, #CDCC>, tensor<2x2x2x1xf64, #CDCC>) outs(%o4 : tensor<1x3x3x1xf64>) -> tensor<1x3x3x1xf64>
  %pad2 = arith.constant -1.0 : f64
  %z2 = arith.constant 0 : index
  %read2 = vector.transfer_read %4[%z2, %z2, %z2, %z2], %pad2 : tensor<1x3x3x1xf64>, vector<1x3x3x1xf64>
  vector.print %read2 : vector<1x3x3x1xf64>
  %o5 = arith.constant dense<1.0> : tensor<1x4x4x1xf64>
  %5 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%image, %thin : tensor<1x5x5x2xf64>, tensor<2x2x2x1xf64, #CDCC>) outs(%o5 : tensor<1x4x4x1xf64>) -> tensor<1x4x4x1xf64>
  %pad3 = arith.constant -1.0 : f64
  %z3 = arith.constant 0 : index
  %read3 = vector.transfer_read %5[%z3, %z3, %z3, %z3], %pad3 : tensor<1x4x4x1xf64>, vector<1x4x4x1xf64>
  vector.print %read3 : vector<1x4x4x1xf64>
  %window = tensor.empty() : tensor<2x2xf64>
  %po = tensor.empty() : tensor<1x4x4x2xf64, #CCCC>
  %pooled = linalg.pooling_nhwc_sum {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%cccc, %window : tensor<1x5x5x2xf64, #CCCC>, tensor<2x2xf64>) outs(%po : tensor<1x4x4x2xf64, #CCCC>) -> tensor<1x4x4x2xf64, #CCCC>
  sparse_tensor.print %pooled : tensor<1x4x4x2xf64, #CCCC>
  %m = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 7.0, 8.0]]> : tensor<4x4xf64>
  %k = arith.constant dense<[[1.0, 0.0], [0.0, -1.0]]> : tensor<2x2xf64>
  %m0 = sparse_tensor.convert %m : tensor<4x4xf64> to tensor<4x4xf64, #CSR>
  %e0 = tensor.empty() : tensor<3x3xf64, #CSR>
  %r0 = linalg.conv_2d ins(%m0, %k : tensor<4x4xf64, #CSR>, tensor<2x2xf64>) outs(%e0 : tensor<3x3xf64, #CSR>) -> tensor<3x3xf64, #CSR>
  sparse_tensor.print %r0 : tensor<3x3xf64, #CSR>
  %m1 = sparse_tensor.convert %m : tensor<4x4xf64> to tensor<4x4xf64, #CSC>
  %e1 = tensor.empty() : tensor<3x3xf64, #CSC>
  %r1 = linalg.conv_2d ins(%m1, %k : tensor<4x4xf64, #CSC>, tensor<2x2xf64>) outs(%e1 : tensor<3x3xf64, #CSC>) -> tensor<3x3xf64, #CSC>
  sparse_tensor.print %r1 : tensor<3x3xf64, #CSC>
  %m2 = sparse_tensor.convert %m : tensor<4x4xf64> to tensor<4x4xf64, #ROWS>
  %e2 = tensor.empty() : tensor<3x3xf64, #ROWS>
  %r2 = linalg.conv_2d ins(%m2, %k : tensor<4x4xf64, #ROWS>, tensor<2x2xf64>) outs(%e2 : tensor<3x3xf64, #ROWS>) -> tensor<3x3xf64, #ROWS>
  sparse_tensor.print %r2 : tensor<3x3xf64, #ROWS>
  %m3 = sparse_tensor.convert %m : tensor<4x4xf64> to tensor<4x4xf64, #DCSR>
  %e3 = tensor.empty() : tensor<3x3xf64, #DCSR>
  %r3 = linalg.conv_2d ins(%m3, %k : tensor<4x4xf64, #DCSR>, tensor<2x2xf64>) outs(%e3 : tensor<3x3xf64, #DCSR>) -> tensor<3x3xf64, #DCSR>
  sparse_tensor.print %r3 : tensor<3x3xf64, #DCSR>
  %de = tensor.empty() : tensor<3x3xf64, #DCSR>
  %dr = linalg.conv_2d ins(%m, %k : tensor<4x4xf64>, tensor<2x2xf64>) outs(%de : tensor<3x3xf64, #DCSR>) -> tensor<3x3xf64, #DCSR>
  sparse_tensor.print %dr : tensor<3x3xf64, #DCSR>
  %sk = sparse_tensor.convert %k : tensor<2x2xf64> to tensor<2x2xf64, #DCSR>
  %se = tensor.empty() : tensor<3x3xf64, #DCSR>
  %sr = linalg.conv_2d ins(%m, %sk : tensor<4x4xf64>, tensor<2x2xf64, #DCSR>) outs(%se : tensor<3x3xf64, #DCSR>) -> tensor<3x3xf64, #DCSR>
  sparse_tensor.print %sr : tensor<3x3xf64, #DCSR>
  return
}

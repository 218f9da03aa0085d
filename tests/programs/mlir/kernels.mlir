// Kernels around calls: products, sampling, custom reductions, convolutions, and outputs that are memrefs.
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#CSC = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>
#DCSR = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : compressed)}>
#CDCC = #sparse_tensor.encoding<{map = (n, h, w, c) -> (n : compressed, h : dense, w : compressed, c : compressed)}>

#ij = affine_map<(i, j) -> (i, j)>
#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
func.func @min_plus(%a: tensor<?x?xf64, #CSR>, %b: tensor<?x?xf64, #CSC>) -> tensor<?x?xf64, #CSR> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %far = arith.constant 1.0e999 : f64
  %rows = tensor.dim %a, %c0 : tensor<?x?xf64, #CSR>
  %columns = tensor.dim %b, %c1 : tensor<?x?xf64, #CSC>
  %out = tensor.empty(%rows, %columns) : tensor<?x?xf64, #CSR>
  %0 = linalg.generic #product ins(%a, %b : tensor<?x?xf64, #CSR>, tensor<?x?xf64, #CSC>) outs(%out : tensor<?x?xf64, #CSR>) {
    ^bb(%x: f64, %y: f64, %z: f64):
      %1 = sparse_tensor.binary %x, %y : f64, f64 to f64
        overlap = {
          ^bb0(%p: f64, %q: f64):
            %3 = arith.addf %p, %q : f64
            sparse_tensor.yield %3 : f64
        }
        left = {}
        right = {}
      %2 = sparse_tensor.reduce %1, %z, %far : f64 {
        ^bb0(%p: f64, %q: f64):
          %less = arith.cmpf "olt", %p, %q : f64
          %3 = arith.select %less, %p, %q : f64
          sparse_tensor.yield %3 : f64
      }
      linalg.yield %2 : f64
  } -> tensor<?x?xf64, #CSR>
  return %0 : tensor<?x?xf64, #CSR>
}
func.func @main() {
  %f0 = arith.constant 0.0 : f64
  %f1 = arith.constant 1.0 : f64
  %f2 = arith.constant 2.0 : f64
  %d = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 0.0], [5.0, 6.0, 0.0, 0.0], [0.0, 0.0, 7.0, 8.0]]> : tensor<4x4xf64>
  %a = sparse_tensor.convert %d : tensor<4x4xf64> to tensor<?x?xf64, #CSR>
  %b = sparse_tensor.convert %d : tensor<4x4xf64> to tensor<?x?xf64, #CSC>
  %0 = call @min_plus(%a, %b) : (tensor<?x?xf64, #CSR>, tensor<?x?xf64, #CSC>) -> tensor<?x?xf64, #CSR>
  sparse_tensor.print %0 : tensor<?x?xf64, #CSR>
  %s = sparse_tensor.convert %d : tensor<4x4xf64> to tensor<4x4xf64, #DCSR>
  %o = tensor.empty() : tensor<4x4xf64, #DCSR>
  %1 = linalg.matmul ins(%s, %s : tensor<4x4xf64, #DCSR>, tensor<4x4xf64, #DCSR>) outs(%o : tensor<4x4xf64, #DCSR>) -> tensor<4x4xf64, #DCSR>
  sparse_tensor.print %1 : tensor<4x4xf64, #DCSR>
  %filter = arith.constant dense<[[1.0, 0.0], [0.0, -1.0]]> : tensor<2x2xf64>
  %co = tensor.empty() : tensor<3x3xf64, #CSR>
  %2 = linalg.conv_2d ins(%s, %filter : tensor<4x4xf64, #DCSR>, tensor<2x2xf64>) outs(%co : tensor<3x3xf64, #CSR>) -> tensor<3x3xf64, #CSR>
  sparse_tensor.print %2 : tensor<3x3xf64, #CSR>
  %uo = tensor.empty() : tensor<4x4xf64, #CSR>
  %3 = linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%s : tensor<4x4xf64, #DCSR>) outs(%uo : tensor<4x4xf64, #CSR>) {
    ^bb(%x: f64, %z: f64):
      %i = linalg.index 0 : index
      %j = linalg.index 1 : index
      %kept = sparse_tensor.select %x : f64 {
        ^bb0(%y: f64):
          %is_upper = arith.cmpi "uge", %j, %i : index
          sparse_tensor.yield %is_upper : i1
      }
      linalg.yield %kept : f64
  } -> tensor<4x4xf64, #CSR>
  sparse_tensor.print %3 : tensor<4x4xf64, #CSR>
  %start = tensor.from_elements %f1 : tensor<f64>
  %4 = linalg.generic {indexing_maps = [#ij, affine_map<(i, j) -> ()>, affine_map<(i, j) -> ()>], iterator_types = ["reduction", "reduction"]}
      ins(%s, %f2 : tensor<4x4xf64, #DCSR>, f64) outs(%start : tensor<f64>) {
    ^bb(%x: f64, %k: f64, %z: f64):
      %term = arith.mulf %x, %k : f64
      %sum = arith.addf %z, %term : f64
      linalg.yield %sum : f64
  } -> tensor<f64>
  %total = tensor.extract %4[] : tensor<f64>
  vector.print %total : f64
  %buffer = memref.alloc() : memref<4x4xf64>
  %source = bufferization.to_buffer %d : tensor<4x4xf64> to memref<4x4xf64>
  linalg.fill ins(%f1 : f64) outs(%buffer : memref<4x4xf64>)
  linalg.matmul ins(%source, %source : memref<4x4xf64>, memref<4x4xf64>) outs(%buffer : memref<4x4xf64>)
  %pad0 = arith.constant -1.0 : f64
  %z0 = arith.constant 0 : index
  %read0 = vector.transfer_read %buffer[%z0, %z0], %pad0 : memref<4x4xf64>, vector<4x4xf64>
  vector.print %read0 : vector<4x4xf64>
  memref.dealloc %buffer : memref<4x4xf64>
  %image = arith.constant dense<[[[[1.0], [0.0]], [[0.0], [2.0]]]]> : tensor<1x2x2x1xf64>
  %sparse_image = sparse_tensor.convert %image : tensor<1x2x2x1xf64> to tensor<1x2x2x1xf64, #CDCC>
  %padded = tensor.pad %sparse_image low[0, 1, 1, 0] high[0, 1, 1, 0] {
    ^bb0(%n: index, %h: index, %w: index, %c: index):
      tensor.yield %f0 : f64
  } : tensor<1x2x2x1xf64, #CDCC> to tensor<1x4x4x1xf64, #CDCC>
  %weights = arith.constant dense<3.0> : tensor<2x2x1x1xf64>
  %zeros = arith.constant dense<0.0> : tensor<1x3x3x1xf64>
  %5 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%padded, %weights : tensor<1x4x4x1xf64, #CDCC>, tensor<2x2x1x1xf64>) outs(%zeros : tensor<1x3x3x1xf64>) -> tensor<1x3x3x1xf64>
  %pad1 = arith.constant -1.0 : f64
  %z1 = arith.constant 0 : index
  %read1 = vector.transfer_read %5[%z1, %z1, %z1, %z1], %pad1 : tensor<1x3x3x1xf64>, vector<1x3x3x1xf64>
  vector.print %read1 : vector<1x3x3x1xf64>
  return
}

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#CSC = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed), posWidth = 32, crdWidth = 16 }>
#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>
#COO = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton) }>
#BSR = #sparse_tensor.encoding<{
  map = (i, j) -> (i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense)
}>
!Dense = tensor<4x4xf64>
!CSR = tensor<4x4xf64, #CSR>
#same = affine_map<(i, j) -> (i, j)>
#binary = {indexing_maps = [#same, #same, #same], iterator_types = ["parallel", "parallel"]}
#unary = {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
#total = {indexing_maps = [#same, affine_map<(i, j) -> ()>], iterator_types = ["reduction", "reduction"]}

func.func private @show(%t: !Dense) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant -1.0 : f64
  %v = vector.transfer_read %t[%c0, %c0], %pad : !Dense, vector<4x4xf64>
  vector.print %v : vector<4x4xf64>
  return
}

func.func @main() {
  %zero = arith.constant 0.0 : f64
  %d = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 0.0], [3.0, 4.0, 0.0, 0.0], [0.0, 5.0, 0.0, 6.0]]> : !Dense
  %a = sparse_tensor.convert %d : !Dense to !CSR
  %csc = sparse_tensor.convert %a : !CSR to tensor<4x4xf64, #CSC>
  %coo = sparse_tensor.convert %d : !Dense to tensor<4x4xf64, #COO>
  %bsr = sparse_tensor.convert %d : !Dense to tensor<4x4xf64, #BSR>
  sparse_tensor.print %csc : tensor<4x4xf64, #CSC>

  %e0 = tensor.empty() : !CSR
  %square = linalg.matmul ins(%a, %a : !CSR, !CSR) outs(%e0 : !CSR) -> !CSR
  sparse_tensor.print %square : !CSR

  %e1 = tensor.empty() : tensor<4x4xf64, #DCSR>
  %difference = linalg.generic #binary ins(%square, %coo : !CSR, tensor<4x4xf64, #COO>) outs(%e1 : tensor<4x4xf64, #DCSR>) {
  ^bb0(%x: f64, %y: f64, %z: f64):
    %r = arith.subf %x, %y : f64
    linalg.yield %r : f64
  } -> tensor<4x4xf64, #DCSR>
  sparse_tensor.print %difference : tensor<4x4xf64, #DCSR>

  %by_columns = linalg.matmul ins(%csc, %d : tensor<4x4xf64, #CSC>, !Dense) outs(%d : !Dense) -> !Dense
  call @show(%by_columns) : (!Dense) -> ()
  %by_blocks = linalg.matmul ins(%bsr, %d : tensor<4x4xf64, #BSR>, !Dense) outs(%d : !Dense) -> !Dense
  call @show(%by_blocks) : (!Dense) -> ()

  %e2 = tensor.empty() : tensor<4x4xf64, #BSR>
  %negated = linalg.generic #unary ins(%bsr : tensor<4x4xf64, #BSR>) outs(%e2 : tensor<4x4xf64, #BSR>) {
  ^bb0(%x: f64, %z: f64):
    %r = arith.addf %x, %x : f64
    linalg.yield %r : f64
  } -> tensor<4x4xf64, #BSR>
  sparse_tensor.print %negated : tensor<4x4xf64, #BSR>

  %stacked = sparse_tensor.concatenate %a, %coo {dimension = 0 : index} : !CSR, tensor<4x4xf64, #COO> to tensor<8x4xf64, #DCSR>
  sparse_tensor.print %stacked : tensor<8x4xf64, #DCSR>
  %back = sparse_tensor.convert %bsr : tensor<4x4xf64, #BSR> to !Dense
  call @show(%back) : (!Dense) -> ()

  // A dense kernel stores only its nonzeros.
  %e3 = tensor.empty() : !CSR
  %doubled = linalg.add ins(%d, %d : !Dense, !Dense) outs(%e3 : !CSR) -> !CSR
  sparse_tensor.print %doubled : !CSR

  // A conversion folds into its producer, so the zeros of A - A are stored.
  %e4 = tensor.empty() : !Dense
  %nothing = linalg.sub ins(%a, %coo : !CSR, tensor<4x4xf64, #COO>) outs(%e4 : !Dense) -> !Dense
  %folded = sparse_tensor.convert %nothing : !Dense to !CSR
  sparse_tensor.print %folded : !CSR

  // So does a fused dense intermediate.
  %e5 = tensor.empty() : !Dense
  %product = linalg.mul ins(%a, %d : !CSR, !Dense) outs(%e5 : !Dense) -> !Dense
  %e6 = tensor.empty() : !CSR
  %fused = linalg.sub ins(%product, %a : !Dense, !CSR) outs(%e6 : !CSR) -> !CSR
  sparse_tensor.print %fused : !CSR

  %zeros = arith.constant dense<0.0> : !Dense
  %full = linalg.matmul ins(%d, %by_columns : !Dense, !Dense) outs(%zeros : !Dense) -> !Dense
  %e7 = tensor.empty() : !CSR
  %sampled = linalg.mul ins(%a, %full : !CSR, !Dense) outs(%e7 : !CSR) -> !CSR
  sparse_tensor.print %sampled : !CSR

  // A minimum meets the zeros that are not stored.
  %start = arith.constant dense<9.0> : tensor<f64>
  %least = linalg.generic #total ins(%a : !CSR) outs(%start : tensor<f64>) {
  ^bb0(%x: f64, %z: f64):
    %r = arith.minimumf %x, %z : f64
    linalg.yield %r : f64
  } -> tensor<f64>
  %l = tensor.extract %least[] : tensor<f64>
  vector.print %l : f64
  %sum = linalg.reduce { arith.addf } ins(%a : !CSR) outs(%start : tensor<f64>) dimensions = [0, 1]
  %s = tensor.extract %sum[] : tensor<f64>
  vector.print %s : f64
  return
}

#Sparse = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

func.func @main() {
  %dense = arith.constant dense<[0.0, 1.5, 0.0, 2.0]> : tensor<4xf64>
  %0 = sparse_tensor.convert %dense : tensor<4xf64> to tensor<4xf64, #Sparse>
  sparse_tensor.print %0 : tensor<4xf64, #Sparse>
  return
}

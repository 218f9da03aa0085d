#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32 }>
#CSC = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed) }>

func.func @spmv(%A: tensor<?x?xf64, #CSR>, %x: tensor<?xf64>, %y: tensor<?xf64>) -> tensor<?xf64>
    attributes {llvm.emit_c_interface} {
  %0 = linalg.matvec ins(%A, %x : tensor<?x?xf64, #CSR>, tensor<?xf64>) outs(%y : tensor<?xf64>) -> tensor<?xf64>
  return %0 : tensor<?xf64>
}

func.func @compress(%A: tensor<2x3xf32>) -> (i8, tensor<2x3xf32, #CSC>, i1) {
  %0 = sparse_tensor.convert %A : tensor<2x3xf32> to tensor<2x3xf32, #CSC>
  %tag = arith.constant -3 : i8
  %true = arith.constant true
  return %tag, %0, %true : i8, tensor<2x3xf32, #CSC>, i1
}

func.func @twice(%x: tensor<?xf64>) -> (tensor<?xf64>, tensor<?xf64>, tensor<?xf64>) {
  %0 = arith.addf %x, %x : tensor<?xf64>
  return %0, %0, %x : tensor<?xf64>, tensor<?xf64>, tensor<?xf64>
}

func.func @swap(%m: memref<?xf32, strided<[?], offset: ?>>, %i: index, %new: f32) -> f32 {
  %old = memref.load %m[%i] : memref<?xf32, strided<[?], offset: ?>>
  memref.store %new, %m[%i] : memref<?xf32, strided<[?], offset: ?>>
  return %old : f32
}

func.func @square(%z: complex<f64>) -> complex<f64> {
  %0 = complex.mul %z, %z : complex<f64>
  return %0 : complex<f64>
}

func.func private @corner(tensor<2x2xi32>) -> i32 attributes {llvm.emit_c_interface}

func.func @call_back() -> i32 {
  %0 = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %1 = call @corner(%0) : (tensor<2x2xi32>) -> i32
  return %1 : i32
}

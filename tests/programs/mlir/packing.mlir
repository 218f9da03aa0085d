// assemble and disassemble, with interleaved, loose and batched levels.
#COO32 = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton), posWidth = 32, crdWidth = 32}>
#BCOO = #sparse_tensor.encoding<{map = (b, i, j) -> (b : dense, i : loose_compressed(nonunique), j : singleton)}>
#BATCH = #sparse_tensor.encoding<{map = (b, i, j) -> (b : batch, i : dense, j : compressed)}>

func.func @main() {
  %data = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf64>
  %pos = arith.constant dense<[0, 3]> : tensor<2xi32>
  %crd = arith.constant dense<[[1, 2], [5, 6], [7, 8]]> : tensor<3x2xi32>
  %s = sparse_tensor.assemble (%pos, %crd), %data : (tensor<2xi32>, tensor<3x2xi32>), tensor<3xf64> to tensor<10x10xf64, #COO32>
  sparse_tensor.print %s : tensor<10x10xf64, #COO32>
  %od = tensor.empty() : tensor<3xf64>
  %op = tensor.empty() : tensor<2xi32>
  %oi = tensor.empty() : tensor<3x2xi32>
  %p, %i, %d, %pl, %il, %dl = sparse_tensor.disassemble %s : tensor<10x10xf64, #COO32>
      out_lvls(%op, %oi : tensor<2xi32>, tensor<3x2xi32>) out_vals(%od : tensor<3xf64>)
      -> (tensor<2xi32>, tensor<3x2xi32>), tensor<3xf64>, (i32, tensor<i64>), index
  %pad0 = arith.constant -1.0 : f64
  %z0 = arith.constant 0 : index
  %read0 = vector.transfer_read %d[%z0], %pad0 : tensor<3xf64>, vector<3xf64>
  vector.print %read0 : vector<3xf64>
  %pad1 = arith.constant 0 : i32
  %z1 = arith.constant 0 : index
  %read1 = vector.transfer_read %i[%z1, %z1], %pad1 : tensor<3x2xi32>, vector<3x2xi32>
  vector.print %read1 : vector<3x2xi32>
  %n = tensor.extract %il[] : tensor<i64>
  vector.print %n : i64
  vector.print %pl : i32
  vector.print %dl : index
  %ld = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0]> : tensor<5xf64>
  %lp = arith.constant dense<[0, 2, 3, 5]> : tensor<4xindex>
  %li = arith.constant dense<[[1, 2], [5, 6], [7, 8], [2, 3], [4, 2], [10, 10]]> : tensor<6x2xindex>
  %l = sparse_tensor.assemble (%lp, %li), %ld : (tensor<4xindex>, tensor<6x2xindex>), tensor<5xf64> to tensor<2x10x10xf64, #BCOO>
  sparse_tensor.print %l : tensor<2x10x10xf64, #BCOO>
  sparse_tensor.foreach in %l : tensor<2x10x10xf64, #BCOO> do {
    ^bb0(%0: index, %1: index, %2: index, %v: f64):
      vector.print %0 : index
      vector.print %2 : index
      vector.print %v : f64
  }
  %bv = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf64>
  %bp = arith.constant dense<[[0, 2, 3], [0, 1, 3]]> : tensor<2x3xindex>
  %bq = arith.constant dense<[[0, 1, 1], [1, 0, 1]]> : tensor<2x3xindex>
  %b = sparse_tensor.assemble (%bp, %bq), %bv : (tensor<2x3xindex>, tensor<2x3xindex>), tensor<2x3xf64> to tensor<2x2x2xf64, #BATCH>
  sparse_tensor.print %b : tensor<2x2x2xf64, #BATCH>
  %has_runtime = sparse_tensor.has_runtime_library
  scf.if %has_runtime {
    bufferization.dealloc_tensor %s : tensor<10x10xf64, #COO32>
  }
  return
}

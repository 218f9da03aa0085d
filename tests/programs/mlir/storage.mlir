// The ops that look at how a tensor is stored.
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#DCSR = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : compressed)}>
#COO = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton)}>
#BSR = #sparse_tensor.encoding<{map = (i, j) -> (i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense)}>

func.func private @show(%m: memref<?xindex>) {
  %c0 = arith.constant 0 : index
  %c9 = arith.constant 9 : index
  %n = memref.dim %m, %c0 : memref<?xindex>
  vector.print %n : index
  %v = vector.transfer_read %m[%c0], %c9 : memref<?xindex>, vector<6xindex>
  vector.print %v : vector<6xindex>
  return
}
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c5 = arith.constant 5 : index
  %f9 = arith.constant 9.0 : f64
  %d = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 4.0]]> : tensor<2x4xf64>
  %a = sparse_tensor.convert %d : tensor<2x4xf64> to tensor<2x4xf64, #CSR>
  %p = sparse_tensor.positions %a {level = 1 : index} : tensor<2x4xf64, #CSR> to memref<?xindex>
  %q = sparse_tensor.coordinates %a {level = 1 : index} : tensor<2x4xf64, #CSR> to memref<?xindex>
  call @show(%p) : (memref<?xindex>) -> ()
  call @show(%q) : (memref<?xindex>) -> ()
  %v = sparse_tensor.values %a : tensor<2x4xf64, #CSR> to memref<?xf64>
  memref.store %f9, %v[%c1] : memref<?xf64>
  sparse_tensor.print %a : tensor<2x4xf64, #CSR>
  %b = sparse_tensor.convert %d : tensor<2x4xf64> to tensor<2x4xf64, #COO>
  %all = sparse_tensor.coordinates_buffer %b : tensor<2x4xf64, #COO> to memref<?xindex>
  call @show(%all) : (memref<?xindex>) -> ()
  %j = sparse_tensor.coordinates %b {level = 1 : index} : tensor<2x4xf64, #COO> to memref<?xindex, strided<[?], offset: ?>>
  %last = memref.load %j[%c2] : memref<?xindex, strided<[?], offset: ?>>
  vector.print %last : index
  %n = sparse_tensor.number_of_entries %b : tensor<2x4xf64, #COO>
  vector.print %n : index
  %k = sparse_tensor.convert %d : tensor<2x4xf64> to tensor<?x?xf64, #BSR>
  %l = sparse_tensor.lvl %k, %c1 : tensor<?x?xf64, #BSR>
  %w = tensor.dim %k, %c1 : tensor<?x?xf64, #BSR>
  vector.print %l : index
  vector.print %w : index
  %t:4 = sparse_tensor.crd_translate dim_to_lvl [%c5, %c2] as #BSR : index, index, index, index
  %u:2 = sparse_tensor.crd_translate lvl_to_dim [%t#1, %t#0, %t#3, %t#2] as #BSR : index, index
  vector.print %t#0 : index
  vector.print %u#1 : index
  %e = tensor.empty(%c3) : tensor<?x2xf64, #DCSR>
  sparse_tensor.print %e : tensor<?x2xf64, #DCSR>
  %s0 = sparse_tensor.storage_specifier.init : !sparse_tensor.storage_specifier<#CSR>
  %s1 = sparse_tensor.storage_specifier.set %s0 lvl_sz at 1 with %c5 : !sparse_tensor.storage_specifier<#CSR>
  %s2 = sparse_tensor.storage_specifier.get %s1 lvl_sz at 1 : !sparse_tensor.storage_specifier<#CSR>
  %s3 = sparse_tensor.storage_specifier.get %s1 val_mem_sz : !sparse_tensor.storage_specifier<#CSR>
  vector.print %s2 : index
  vector.print %s3 : index
  return
}

// sparse_tensor.new on Matrix Market and FROSTT files, and kernels on what it reads.
#SOA = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton(soa))}>
#DD = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : dense)}>
#BSR = #sparse_tensor.encoding<{map = (i, j) -> (i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense)}>
#CSR8 = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 8, crdWidth = 8}>
#PERM = #sparse_tensor.encoding<{map = (i, j, k) -> (k : compressed, i : dense, j : compressed)}>

!Filename = !llvm.ptr
#matvec = {
  indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>],
  iterator_types = ["parallel", "reduction"],
  doc = "x(i) += A(i,j) * b(j)"
}
func.func private @getTensorFilename(index) -> (!Filename)
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %matrix = call @getTensorFilename(%c0) : (index) -> (!Filename)
  %a = sparse_tensor.new %matrix : !Filename to tensor<4x4xi32, #CSR8>
  sparse_tensor.print %a : tensor<4x4xi32, #CSR8>
  %b = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  %x = arith.constant dense<10> : tensor<4xi32>
  %y = linalg.generic #matvec ins(%a, %b : tensor<4x4xi32, #CSR8>, tensor<4xi32>) outs(%x : tensor<4xi32>) {
    ^bb(%p: i32, %q: i32, %r: i32):
      %0 = arith.muli %p, %q : i32
      %1 = arith.addi %r, %0 : i32
      linalg.yield %1 : i32
  } -> tensor<4xi32>
  %pad0 = arith.constant 0 : i32
  %z0 = arith.constant 0 : index
  %read0 = vector.transfer_read %y[%z0], %pad0 : tensor<4xi32>, vector<4xi32>
  vector.print %read0 : vector<4xi32>
  %c = sparse_tensor.new %matrix : !Filename to tensor<4x4xf64, #BSR>
  sparse_tensor.print %c : tensor<4x4xf64, #BSR>
  %d = sparse_tensor.new %matrix : !Filename to tensor<?x?xf32, #SOA>
  sparse_tensor.print %d : tensor<?x?xf32, #SOA>
  %e = sparse_tensor.new %matrix : !Filename to tensor<?x?xf64, #DD>
  sparse_tensor.print %e : tensor<?x?xf64, #DD>
  %tensor = call @getTensorFilename(%c1) : (index) -> (!Filename)
  %t = sparse_tensor.new %tensor : !Filename to tensor<?x?x?xf64, #PERM>
  sparse_tensor.print %t : tensor<?x?x?xf64, #PERM>
  return
}

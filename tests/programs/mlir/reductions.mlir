// Reductions that see stored entries only, or implicit zeros too.
#SV = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
#DV = #sparse_tensor.encoding<{map = (i) -> (i : dense)}>
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#DCSR = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : compressed)}>

#map1 = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
#map2 = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
#all = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
#rows = {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
#ij = affine_map<(i, j) -> (i, j)>
#both = {indexing_maps = [#ij, #ij, #ij], iterator_types = ["parallel", "parallel"]}
#three = {indexing_maps = [#ij, #ij, #ij, #ij], iterator_types = ["parallel", "parallel"]}
func.func @main() {
  %f1 = arith.constant 1.0 : f64
  %f2 = arith.constant 2.0 : f64
  %f7 = arith.constant 7.0 : f64
  %v = arith.constant dense<[0.0, 2.0, 0.0, -3.0, 4.0, 0.0, 0.0, 5.0]> : tensor<8xf64>
  %w = arith.constant dense<[1.0, 2.0, 0.0, 0.0, -4.0, 0.0, 6.0, 0.0]> : tensor<8xf64>
  %m = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 0.0], [5.0, -6.0, 0.0, 0.0], [0.0, 0.0, 7.0, 8.0]]> : tensor<4x4xf64>
  %n = arith.constant dense<[[0.0, 3.0, 2.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0], [9.0, 0.0, 1.0, 0.0]]> : tensor<4x4xf64>
  %sv = sparse_tensor.convert %v : tensor<8xf64> to tensor<8xf64, #SV>
  %sw = sparse_tensor.convert %w : tensor<8xf64> to tensor<8xf64, #SV>
  %sm = sparse_tensor.convert %m : tensor<4x4xf64> to tensor<4x4xf64, #DCSR>
  %sn = sparse_tensor.convert %n : tensor<4x4xf64> to tensor<4x4xf64, #DCSR>
  %dv = sparse_tensor.convert %v : tensor<8xf64> to tensor<8xf64, #DV>
  %i0 = tensor.from_elements %f7 : tensor<f64>
  %0 = linalg.generic #all ins(%sv : tensor<8xf64, #SV>) outs(%i0 : tensor<f64>) {
    ^bb(%a: f64, %x: f64):
      %r = sparse_tensor.reduce %x, %a, %f7 : f64 {
        ^bb0(%p: f64, %q: f64):
          %t = arith.mulf %p, %q : f64
          sparse_tensor.yield %t : f64
      }
      linalg.yield %r : f64
  } -> tensor<f64>
  %total0 = tensor.extract %0[] : tensor<f64>
  vector.print %total0 : f64
  %i1 = tensor.from_elements %f7 : tensor<f64>
  %1 = linalg.generic #all ins(%sv : tensor<8xf64, #SV>) outs(%i1 : tensor<f64>) {
    ^bb(%a: f64, %x: f64):
      %r = sparse_tensor.reduce %x, %a, %f1 : f64 {
        ^bb0(%p: f64, %q: f64):
          %t = arith.mulf %p, %q : f64
          sparse_tensor.yield %t : f64
      }
      linalg.yield %r : f64
  } -> tensor<f64>
  %total1 = tensor.extract %1[] : tensor<f64>
  vector.print %total1 : f64
  %i2 = tensor.from_elements %f7 : tensor<f64>
  %2 = linalg.generic #all ins(%dv : tensor<8xf64, #DV>) outs(%i2 : tensor<f64>) {
    ^bb(%a: f64, %x: f64):
      %r = sparse_tensor.reduce %x, %a, %f7 : f64 {
        ^bb0(%p: f64, %q: f64):
          %t = arith.mulf %p, %q : f64
          sparse_tensor.yield %t : f64
      }
      linalg.yield %r : f64
  } -> tensor<f64>
  %total2 = tensor.extract %2[] : tensor<f64>
  vector.print %total2 : f64
  %i3 = tensor.from_elements %f7 : tensor<f64>
  %3 = linalg.generic #all ins(%sv : tensor<8xf64, #SV>) outs(%i3 : tensor<f64>) {
    ^bb(%a: f64, %x: f64):
      %u = sparse_tensor.unary %a : f64 to f64
        present = {
          ^bb0(%y: f64):
            sparse_tensor.yield %y : f64
        }
        absent = {
          sparse_tensor.yield %f2 : f64
        }
      %r = sparse_tensor.reduce %x, %u, %f7 : f64 {
        ^bb0(%p: f64, %q: f64):
          %t = arith.addf %p, %q : f64
          sparse_tensor.yield %t : f64
      }
      linalg.yield %r : f64
  } -> tensor<f64>
  %total3 = tensor.extract %3[] : tensor<f64>
  vector.print %total3 : f64
  %i4 = tensor.from_elements %f7 : tensor<f64>
  %4 = linalg.generic #all ins(%sv : tensor<8xf64, #SV>) outs(%i4 : tensor<f64>) {
    ^bb(%a: f64, %x: f64):
      %t = arith.mulf %x, %a : f64
      linalg.yield %t : f64
  } -> tensor<f64>
  %total4 = tensor.extract %4[] : tensor<f64>
  vector.print %total4 : f64
  %i5 = tensor.from_elements %f7 : tensor<f64>
  %5 = linalg.generic #all ins(%sv : tensor<8xf64, #SV>) outs(%i5 : tensor<f64>) {
    ^bb(%a: f64, %x: f64):
      %t = arith.subf %x, %a : f64
      linalg.yield %t : f64
  } -> tensor<f64>
  %total5 = tensor.extract %5[] : tensor<f64>
  vector.print %total5 : f64
  %i6 = tensor.from_elements %f7 : tensor<f64>
  %6 = linalg.generic #all ins(%sv : tensor<8xf64, #SV>) outs(%i6 : tensor<f64>) {
    ^bb(%a: f64, %x: f64):
      %t = arith.minimumf %x, %a : f64
      linalg.yield %t : f64
  } -> tensor<f64>
  %total6 = tensor.extract %6[] : tensor<f64>
  vector.print %total6 : f64
  %i7 = tensor.empty() : tensor<4xf64, #SV>
  %7 = linalg.generic #rows ins(%sm : tensor<4x4xf64, #DCSR>) outs(%i7 : tensor<4xf64, #SV>) {
    ^bb(%a: f64, %x: f64):
      %r = sparse_tensor.reduce %x, %a, %f1 : f64 {
        ^bb0(%p: f64, %q: f64):
          %t = arith.mulf %p, %q : f64
          sparse_tensor.yield %t : f64
      }
      linalg.yield %r : f64
  } -> tensor<4xf64, #SV>
  sparse_tensor.print %7 : tensor<4xf64, #SV>
  %csr = sparse_tensor.convert %m : tensor<4x4xf64> to tensor<4x4xf64, #CSR>
  %i8 = tensor.empty() : tensor<4xf64, #SV>
  %8 = linalg.generic #rows ins(%csr : tensor<4x4xf64, #CSR>) outs(%i8 : tensor<4xf64, #SV>) {
    ^bb(%a: f64, %x: f64):
      %r = sparse_tensor.reduce %x, %a, %f1 : f64 {
        ^bb0(%p: f64, %q: f64):
          %t = arith.mulf %p, %q : f64
          sparse_tensor.yield %t : f64
      }
      linalg.yield %r : f64
  } -> tensor<4xf64, #SV>
  sparse_tensor.print %8 : tensor<4xf64, #SV>
  %i9 = arith.constant dense<3.0> : tensor<4xf64>
  %9 = linalg.generic #rows ins(%csr : tensor<4x4xf64, #CSR>) outs(%i9 : tensor<4xf64>) {
    ^bb(%a: f64, %x: f64):
      %r = sparse_tensor.reduce %x, %a, %f1 : f64 {
        ^bb0(%p: f64, %q: f64):
          %t = arith.mulf %p, %q : f64
          sparse_tensor.yield %t : f64
      }
      linalg.yield %r : f64
  } -> tensor<4xf64>
  %pad0 = arith.constant -1.0 : f64
  %z0 = arith.constant 0 : index
  %read0 = vector.transfer_read %9[%z0], %pad0 : tensor<4xf64>, vector<4xf64>
  vector.print %read0 : vector<4xf64>
  %i10 = arith.constant dense<4.0> : tensor<4xf64>
  %10 = linalg.generic #rows ins(%sm : tensor<4x4xf64, #DCSR>) outs(%i10 : tensor<4xf64>) {
    ^bb(%a: f64, %x: f64):
      %r = sparse_tensor.reduce %x, %a, %f1 : f64 {
        ^bb0(%p: f64, %q: f64):
          %t = arith.mulf %p, %q : f64
          sparse_tensor.yield %t : f64
      }
      linalg.yield %r : f64
  } -> tensor<4xf64>
  %pad1 = arith.constant -1.0 : f64
  %z1 = arith.constant 0 : index
  %read1 = vector.transfer_read %10[%z1], %pad1 : tensor<4xf64>, vector<4xf64>
  vector.print %read1 : vector<4xf64>
  return
}

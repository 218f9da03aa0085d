// Which entries an elementwise kernel stores, and what it leaves in a dense output.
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
  %f0 = arith.constant 0.0 : f64
  %f1 = arith.constant 1.0 : f64
  %f2 = arith.constant 2.0 : f64
  %v = arith.constant dense<[0.0, 2.0, 0.0, -3.0, 4.0, 0.0, 0.0, 5.0]> : tensor<8xf64>
  %w = arith.constant dense<[1.0, 2.0, 0.0, 0.0, -4.0, 0.0, 6.0, 0.0]> : tensor<8xf64>
  %m = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 0.0], [5.0, -6.0, 0.0, 0.0], [0.0, 0.0, 7.0, 8.0]]> : tensor<4x4xf64>
  %n = arith.constant dense<[[0.0, 3.0, 2.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0], [9.0, 0.0, 1.0, 0.0]]> : tensor<4x4xf64>
  %sv = sparse_tensor.convert %v : tensor<8xf64> to tensor<8xf64, #SV>
  %sw = sparse_tensor.convert %w : tensor<8xf64> to tensor<8xf64, #SV>
  %sm = sparse_tensor.convert %m : tensor<4x4xf64> to tensor<4x4xf64, #DCSR>
  %sn = sparse_tensor.convert %n : tensor<4x4xf64> to tensor<4x4xf64, #DCSR>
  %o0 = tensor.empty() : tensor<8xf64, #SV>
  %0 = linalg.generic #map1 ins(%sv : tensor<8xf64, #SV>) outs(%o0 : tensor<8xf64, #SV>) {
    ^bb(%a: f64, %x: f64):
      %i = linalg.index 0 : index
      %k = arith.index_cast %i : index to i64
      %g = arith.sitofp %k : i64 to f64
      %t = arith.mulf %a, %g : f64
      linalg.yield %t : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %0 : tensor<8xf64, #SV>
  %o1 = tensor.empty() : tensor<8xf64, #SV>
  %1 = linalg.generic #map1 ins(%sv : tensor<8xf64, #SV>) outs(%o1 : tensor<8xf64, #SV>) {
    ^bb(%a: f64, %x: f64):
      %i = linalg.index 0 : index
      %k = arith.index_cast %i : index to i64
      %g = arith.sitofp %k : i64 to f64
      %t = arith.addf %a, %g : f64
      linalg.yield %t : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %1 : tensor<8xf64, #SV>
  %o2 = tensor.empty() : tensor<8xf64, #SV>
  %2 = linalg.generic #map1 ins(%sv : tensor<8xf64, #SV>) outs(%o2 : tensor<8xf64, #SV>) {
    ^bb(%a: f64, %x: f64):
      %u = sparse_tensor.unary %a : f64 to f64
        present = {}
        absent = {
          sparse_tensor.yield %f1 : f64
        }
      linalg.yield %u : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %2 : tensor<8xf64, #SV>
  %o3 = tensor.empty() : tensor<8xf64>
  %3 = linalg.generic #map1 ins(%sv : tensor<8xf64, #SV>) outs(%o3 : tensor<8xf64>) {
    ^bb(%a: f64, %x: f64):
      %u = sparse_tensor.unary %a : f64 to f64
        present = {}
        absent = {
          sparse_tensor.yield %f1 : f64
        }
      linalg.yield %u : f64
  } -> tensor<8xf64>
  %pad0 = arith.constant -1.0 : f64
  %z0 = arith.constant 0 : index
  %read0 = vector.transfer_read %3[%z0], %pad0 : tensor<8xf64>, vector<8xf64>
  vector.print %read0 : vector<8xf64>
  %o4 = tensor.empty() : tensor<8xf64, #SV>
  %4 = linalg.generic #map1 ins(%sv : tensor<8xf64, #SV>) outs(%o4 : tensor<8xf64, #SV>) {
    ^bb(%a: f64, %x: f64):
      %p = arith.cmpf ugt, %a, %f0 : f64
      %t = arith.select %p, %a, %f0 : f64
      linalg.yield %t : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %4 : tensor<8xf64, #SV>
  %o5 = tensor.empty() : tensor<8xf64, #SV>
  %5 = linalg.generic #map2 ins(%sv, %sw : tensor<8xf64, #SV>, tensor<8xf64, #SV>) outs(%o5 : tensor<8xf64, #SV>) {
    ^bb(%a: f64, %b: f64, %x: f64):
      %i = linalg.index 0 : index
      %t = sparse_tensor.binary %a, %b : f64, f64 to f64
        overlap = {}
        left = identity
        right = {
          ^bb0(%y: f64):
            %k = arith.index_cast %i : index to i64
            %g = arith.sitofp %k : i64 to f64
            sparse_tensor.yield %g : f64
        }
      linalg.yield %t : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %5 : tensor<8xf64, #SV>
  %o6 = tensor.empty() : tensor<4x4xi8, #DCSR>
  %6 = linalg.generic #both ins(%sm, %sn : tensor<4x4xf64, #DCSR>, tensor<4x4xf64, #DCSR>) outs(%o6 : tensor<4x4xi8, #DCSR>) {
    ^bb(%a: f64, %b: f64, %x: i8):
      %p = arith.cmpf ult, %a, %b : f64
      %t = arith.extui %p : i1 to i8
      linalg.yield %t : i8
  } -> tensor<4x4xi8, #DCSR>
  sparse_tensor.print %6 : tensor<4x4xi8, #DCSR>
  %o7 = tensor.empty() : tensor<4x4xi8, #DCSR>
  %7 = linalg.generic #both ins(%sm, %n : tensor<4x4xf64, #DCSR>, tensor<4x4xf64>) outs(%o7 : tensor<4x4xi8, #DCSR>) {
    ^bb(%a: f64, %b: f64, %x: i8):
      %p = arith.cmpf ult, %a, %b : f64
      %t = arith.extui %p : i1 to i8
      linalg.yield %t : i8
  } -> tensor<4x4xi8, #DCSR>
  sparse_tensor.print %7 : tensor<4x4xi8, #DCSR>
  %mask = arith.constant sparse<[[0, 0], [1, 1], [2, 2], [3, 3]], [1, 1, 1, 1]> : tensor<4x4xi1>
  %o8 = tensor.empty() : tensor<4x4xf64, #DCSR>
  %8 = linalg.generic #three ins(%mask, %sm, %sn : tensor<4x4xi1>, tensor<4x4xf64, #DCSR>, tensor<4x4xf64, #DCSR>) outs(%o8 : tensor<4x4xf64, #DCSR>) {
    ^bb(%a: i1, %b: f64, %c: f64, %x: f64):
      %t = arith.select %a, %b, %c : f64
      linalg.yield %t : f64
  } -> tensor<4x4xf64, #DCSR>
  sparse_tensor.print %8 : tensor<4x4xf64, #DCSR>
  %o9 = arith.constant dense<9.0> : tensor<8xf64>
  %9 = linalg.generic #map1 ins(%sv : tensor<8xf64, #SV>) outs(%o9 : tensor<8xf64>) {
    ^bb(%a: f64, %x: f64):
      %t = arith.negf %a : f64
      linalg.yield %t : f64
  } -> tensor<8xf64>
  %pad1 = arith.constant -1.0 : f64
  %z1 = arith.constant 0 : index
  %read1 = vector.transfer_read %9[%z1], %pad1 : tensor<8xf64>, vector<8xf64>
  vector.print %read1 : vector<8xf64>
  %o10 = tensor.empty() : tensor<8xf64, #DV>
  %10 = linalg.generic #map2 ins(%sv, %sw : tensor<8xf64, #SV>, tensor<8xf64, #SV>) outs(%o10 : tensor<8xf64, #DV>) {
    ^bb(%a: f64, %b: f64, %x: f64):
      %t = arith.mulf %a, %b : f64
      linalg.yield %t : f64
  } -> tensor<8xf64, #DV>
  sparse_tensor.print %10 : tensor<8xf64, #DV>
  %o11 = tensor.empty() : tensor<4x4xf64, #CSR>
  %11 = linalg.generic #both ins(%m, %n : tensor<4x4xf64>, tensor<4x4xf64>) outs(%o11 : tensor<4x4xf64, #CSR>) {
    ^bb(%a: f64, %b: f64, %x: f64):
      %t = arith.addf %a, %b : f64
      linalg.yield %t : f64
  } -> tensor<4x4xf64, #CSR>
  sparse_tensor.print %11 : tensor<4x4xf64, #CSR>
  %o12 = tensor.empty() : tensor<8xf64, #SV>
  %12 = linalg.generic #map1 ins(%sv : tensor<8xf64, #SV>) outs(%o12 : tensor<8xf64, #SV>) {
    ^bb(%a: f64, %x: f64):
      %t = arith.divf %a, %f2 : f64
      %u = math.tanh %t : f64
      linalg.yield %u : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %12 : tensor<8xf64, #SV>
  %o14 = tensor.empty() : tensor<4x4xf64, #DCSR>
  %14 = linalg.matmul ins(%m, %sn : tensor<4x4xf64>, tensor<4x4xf64, #DCSR>) outs(%o14 : tensor<4x4xf64, #DCSR>) -> tensor<4x4xf64, #DCSR>
  sparse_tensor.print %14 : tensor<4x4xf64, #DCSR>
  %o15 = tensor.empty() : tensor<4x4xf64, #CSR>
  %15 = linalg.matmul ins(%m, %n : tensor<4x4xf64>, tensor<4x4xf64>) outs(%o15 : tensor<4x4xf64, #CSR>) -> tensor<4x4xf64, #CSR>
  sparse_tensor.print %15 : tensor<4x4xf64, #CSR>
  return
}

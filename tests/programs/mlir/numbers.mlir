// Complex, half and unsigned values, special floats, and math functions.
#SV = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>

#each = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
func.func @show(%z: complex<f64>) {
  %re = complex.re %z : complex<f64>
  %im = complex.im %z : complex<f64>
  vector.print %re : f64
  vector.print %im : f64
  return
}
func.func @main() {
  %c32 = arith.constant 32 : index
  %f0 = arith.constant 0.0 : f64
  %f4 = arith.constant 4.0 : f64
  %v = arith.constant sparse<[[0], [28], [31]], [(-5.13, 2.0), (3.0, 4.0), (5.0, 6.0)]> : tensor<32xcomplex<f64>>
  %s = sparse_tensor.convert %v : tensor<32xcomplex<f64>> to tensor<?xcomplex<f64>, #SV>
  sparse_tensor.print %s : tensor<?xcomplex<f64>, #SV>
  %o = tensor.empty(%c32) : tensor<?xcomplex<f64>, #SV>
  %k = complex.constant [2.0, 0.5] : complex<f64>
  %r = linalg.generic #each ins(%s : tensor<?xcomplex<f64>, #SV>) outs(%o : tensor<?xcomplex<f64>, #SV>) {
    ^bb(%a: complex<f64>, %x: complex<f64>):
      %0 = complex.sqrt %a : complex<f64>
      %1 = complex.div %0, %k : complex<f64>
      %2 = complex.sin %1 : complex<f64>
      %3 = complex.neg %2 : complex<f64>
      linalg.yield %3 : complex<f64>
  } -> tensor<?xcomplex<f64>, #SV>
  sparse_tensor.print %r : tensor<?xcomplex<f64>, #SV>
  sparse_tensor.foreach in %s : tensor<?xcomplex<f64>, #SV> do {
    ^bb0(%i: index, %z: complex<f64>):
      %0 = complex.tanh %z : complex<f64>
      %1 = complex.expm1 %z : complex<f64>
      %2 = complex.log1p %z : complex<f64>
      %3 = complex.abs %z : complex<f64>
      %4 = complex.pow %z, %k : complex<f64>
      %5 = complex.rsqrt %z : complex<f64>
      %6 = complex.sign %z : complex<f64>
      %7 = complex.atan2 %z, %k : complex<f64>
      %8 = complex.div %k, %z : complex<f64>
      func.call @show(%0) : (complex<f64>) -> ()
      func.call @show(%1) : (complex<f64>) -> ()
      func.call @show(%2) : (complex<f64>) -> ()
      func.call @show(%4) : (complex<f64>) -> ()
      func.call @show(%5) : (complex<f64>) -> ()
      func.call @show(%6) : (complex<f64>) -> ()
      func.call @show(%7) : (complex<f64>) -> ()
      func.call @show(%8) : (complex<f64>) -> ()
      vector.print %3 : f64
  }
  %h = arith.constant dense<[0.1, 0.0, 3.0]> : tensor<3xf16>
  %hs = sparse_tensor.convert %h : tensor<3xf16> to tensor<3xf16, #SV>
  sparse_tensor.print %hs : tensor<3xf16, #SV>
  %n = arith.constant sparse<[[0], [3], [5], [6], [7]], [-1.5, -0.0, 0xFFF8000000000000, 0x7FF8000001000000, 0xFFF0000000000000]> : tensor<8xf64>
  %ns = sparse_tensor.convert %n : tensor<8xf64> to tensor<8xf64, #SV>
  sparse_tensor.print %ns : tensor<8xf64, #SV>
  %no = tensor.empty() : tensor<8xf64, #SV>
  %sign = linalg.generic #each ins(%ns : tensor<8xf64, #SV>) outs(%no : tensor<8xf64, #SV>) {
    ^bb(%a: f64, %x: f64):
      %result = sparse_tensor.unary %a : f64 to f64
        present = {
          ^bb1(%y: f64):
            %ne = arith.cmpf "one", %y, %f0 : f64
            %size = arith.uitofp %ne : i1 to f64
            %signed = math.copysign %size, %y : f64
            %nan = arith.cmpf "uno", %y, %y : f64
            %out = arith.select %nan, %y, %signed : f64
            sparse_tensor.yield %out : f64
        }
        absent = {}
      linalg.yield %result : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %sign : tensor<8xf64, #SV>
  %u = arith.constant dense<[4000000000, 7]> : vector<2xui32>
  vector.print %u : vector<2xui32>
  %three = arith.constant -3 : i32
  %five = arith.constant 5 : i32
  %low, %high = arith.mulsi_extended %three, %five : i32
  %sum, %carry = arith.addui_extended %three, %five : i32, i1
  %floor = arith.floordivsi %three, %five : i32
  %root = math.rsqrt %f4 : f64
  vector.print %high : i32
  vector.print %carry : i1
  vector.print %floor : i32
  vector.print %root : f64
  return
}

// What MLIR stores and computes where the dense meaning of a kernel does not tell.
#SV = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
#ONES = #sparse_tensor.encoding<{map = (i) -> (i : compressed), explicitVal = 1 : i32}>
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#NM = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j floordiv 2 : dense, j mod 2 : structured[2, 2])}>
#LIST = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton(nonunique))}>
#id = affine_map<(i) -> (i)>
#one = {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
#two = {indexing_maps = [#id, #id, #id], iterator_types = ["parallel"]}
#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
!Z = tensor<3xcomplex<f64>, #SV>
!V = tensor<3xi32, #SV>
!S = tensor<2x2xf64, #CSR>
!D = tensor<2x2xf64>

func.func @signs_of_zero(%a: !Z, %b: !Z) {
  %e = tensor.empty() : !Z
  %r = linalg.generic #two ins(%a, %b : !Z, !Z) outs(%e : !Z) {
  ^bb0(%x: complex<f64>, %y: complex<f64>, %o: complex<f64>):
    %d = complex.sub %x, %y : complex<f64>
    linalg.yield %d : complex<f64>
  } -> !Z
  sparse_tensor.print %r : !Z
  return
}

func.func @explicit_value_plus_zero(%a: tensor<3xi32, #ONES>) {
  %zero = arith.constant 0 : i32
  %e = tensor.empty() : !V
  %r = linalg.generic #one ins(%a : tensor<3xi32, #ONES>) outs(%e : !V) {
  ^bb0(%x: i32, %o: i32):
    %s = arith.addi %x, %zero : i32
    %n = arith.subi %zero, %s : i32
    linalg.yield %n : i32
  } -> !V
  sparse_tensor.print %r : !V
  return
}

func.func @fill(%x: i32) {
  %e = tensor.empty() : !V
  %r = linalg.fill ins(%x : i32) outs(%e : !V) -> !V
  sparse_tensor.print %r : !V
  return
}

func.func @sample_in_place(%s: !S, %a: !D, %b: !D) {
  %zero = arith.constant 0.0 : f64
  %r = linalg.generic #product ins(%a, %b : !D, !D) outs(%s : !S) {
  ^bb0(%x: f64, %y: f64, %o: f64):
    %t = sparse_tensor.unary %o : f64 to f64
      present = { ^bb0(%p: f64): %m = arith.mulf %x, %y : f64 sparse_tensor.yield %m : f64 } absent = {}
    %u = sparse_tensor.reduce %o, %t, %zero : f64 {
    ^bb0(%p: f64, %q: f64): %m = arith.addf %p, %q : f64 sparse_tensor.yield %m : f64 }
    linalg.yield %u : f64
  } -> !S
  sparse_tensor.print %r : !S
  return
}

// The dense operand puts the reduction in the middle, so it starts from the output and not from its identity.
func.func @reduce_onto(%s: !S, %b: !D, %c: !D) {
  %start = arith.constant 100.0 : f64
  %r = linalg.generic #product ins(%s, %b : !S, !D) outs(%c : !D) {
  ^bb0(%x: f64, %y: f64, %o: f64):
    %t = arith.mulf %x, %y : f64
    %u = sparse_tensor.reduce %o, %t, %start : f64 {
    ^bb0(%p: f64, %q: f64): %m = arith.addf %p, %q : f64 sparse_tensor.yield %m : f64 }
    linalg.yield %u : f64
  } -> !D
  %c0 = arith.constant 0 : index
  %v = vector.transfer_read %r[%c0, %c0], %start : !D, vector<2x2xf64>
  vector.print %v : vector<2x2xf64>
  return
}

func.func @main() {
  %za = arith.constant sparse<[[0]], [(1.0, 0.0)]> : tensor<3xcomplex<f64>>
  %zb = arith.constant sparse<[[2]], [(2.0, 0.0)]> : tensor<3xcomplex<f64>>
  %a = sparse_tensor.convert %za : tensor<3xcomplex<f64>> to !Z
  %b = sparse_tensor.convert %zb : tensor<3xcomplex<f64>> to !Z
  call @signs_of_zero(%a, %b) : (!Z, !Z) -> ()

  %n = arith.constant dense<[5, 0, 7]> : tensor<3xi32>
  %ones = sparse_tensor.convert %n : tensor<3xi32> to tensor<3xi32, #ONES>
  call @explicit_value_plus_zero(%ones) : (tensor<3xi32, #ONES>) -> ()
  %zero = arith.constant 0 : i32
  call @fill(%zero) : (i32) -> ()

  %d = arith.constant dense<[[1.0, 0.0], [2.0, 3.0]]> : !D
  %c1 = arith.constant 1 : index
  %none = tensor.empty() : tensor<2x2xi32, #LIST>
  %once = tensor.insert %zero into %none[%c1, %c1] : tensor<2x2xi32, #LIST>
  %twice = tensor.insert %zero into %once[%c1, %c1] : tensor<2x2xi32, #LIST>
  %list = sparse_tensor.load %twice hasInserts : tensor<2x2xi32, #LIST>
  sparse_tensor.print %list : tensor<2x2xi32, #LIST>
  %blocks = sparse_tensor.convert %d : !D to tensor<2x2xf64, #NM>
  sparse_tensor.print %blocks : tensor<2x2xf64, #NM>
  %s = sparse_tensor.convert %d : !D to !S
  %c = arith.constant dense<7.0> : !D
  call @reduce_onto(%s, %d, %c) : (!S, !D, !D) -> ()
  call @sample_in_place(%s, %d, %d) : (!S, !D, !D) -> ()
  return
}

// Tensors keep their value through calls, loops and branches.
#SV = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>

func.func @bump(%t: tensor<4xf64>, %i: index) -> tensor<4xf64> {
  %f1 = arith.constant 1.0 : f64
  %x = tensor.extract %t[%i] : tensor<4xf64>
  %y = arith.addf %x, %f1 : f64
  %u = tensor.insert %y into %t[%i] : tensor<4xf64>
  return %u : tensor<4xf64>
}
func.func @scale(%t: tensor<4xf64, #SV>) -> tensor<4xf64, #SV> {
  %f2 = arith.constant 2.0 : f64
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%t : tensor<4xf64, #SV>) {
    ^bb0(%x: f64):
      %y = arith.mulf %x, %f2 : f64
      linalg.yield %y : f64
  } -> tensor<4xf64, #SV>
  return %0 : tensor<4xf64, #SV>
}
func.func @factorial(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %small = arith.cmpi sle, %n, %one : i64
  cf.cond_br %small, ^done(%one : i64), ^recur
^recur:
  %m = arith.subi %n, %one : i64
  %rest = call @factorial(%m) : (i64) -> i64
  %all = arith.muli %n, %rest : i64
  cf.br ^done(%all : i64)
^done(%result: i64):
  return %result : i64
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %f0 = arith.constant 0.0 : f64
  %f1 = arith.constant 1.0 : f64
  %f3 = arith.constant 3.0 : f64
  %d = tensor.from_elements %f1, %f0, %f3, %f0 : tensor<4xf64>
  %a = call @bump(%d, %c1) : (tensor<4xf64>, index) -> tensor<4xf64>
  %pad0 = arith.constant -1.0 : f64
  %z0 = arith.constant 0 : index
  %read0 = vector.transfer_read %a[%z0], %pad0 : tensor<4xf64>, vector<4xf64>
  vector.print %read0 : vector<4xf64>
  %pad1 = arith.constant -1.0 : f64
  %z1 = arith.constant 0 : index
  %read1 = vector.transfer_read %d[%z1], %pad1 : tensor<4xf64>, vector<4xf64>
  vector.print %read1 : vector<4xf64>
  %s = sparse_tensor.convert %d : tensor<4xf64> to tensor<4xf64, #SV>
  %w:2 = scf.while (%i = %c0, %t = %s) : (index, tensor<4xf64, #SV>) -> (index, tensor<4xf64, #SV>) {
    %more = arith.cmpi ult, %i, %c3 : index
    scf.condition(%more) %i, %t : index, tensor<4xf64, #SV>
  } do {
    ^bb0(%i: index, %t: tensor<4xf64, #SV>):
      %u = func.call @scale(%t) : (tensor<4xf64, #SV>) -> tensor<4xf64, #SV>
      %j = arith.addi %i, %c1 : index
      scf.yield %j, %u : index, tensor<4xf64, #SV>
  }
  sparse_tensor.print %w#1 : tensor<4xf64, #SV>
  %g = tensor.generate {
    ^bb0(%i: index):
      %k = affine.apply affine_map<(d) -> (d * 3 mod 4)>(%i)
      %n = arith.index_cast %k : index to i32
      %x = arith.sitofp %n : i32 to f64
      tensor.yield %x : f64
  } : tensor<4xf64>
  %b = scf.for %i = %c0 to %c4 step %c1 iter_args(%t = %g) -> (tensor<4xf64>) {
    %x = tensor.extract %g[%c1] : tensor<4xf64>
    %y = tensor.extract %t[%i] : tensor<4xf64>
    %z = arith.addf %x, %y : f64
    %u = tensor.insert %z into %t[%i] : tensor<4xf64>
    scf.yield %u : tensor<4xf64>
  }
  %pad2 = arith.constant -1.0 : f64
  %z2 = arith.constant 0 : index
  %read2 = vector.transfer_read %b[%z2], %pad2 : tensor<4xf64>, vector<4xf64>
  vector.print %read2 : vector<4xf64>
  %is_three = arith.cmpi eq, %w#0, %c3 : index
  %chosen = arith.select %is_three, %g, %b : tensor<4xf64>
  %pad3 = arith.constant -1.0 : f64
  %z3 = arith.constant 0 : index
  %read3 = vector.transfer_read %chosen[%z3], %pad3 : tensor<4xf64>, vector<4xf64>
  vector.print %read3 : vector<4xf64>
  %total = scf.parallel (%i, %j) = (%c0, %c1) to (%c4, %c6) step (%c1, %c2) init (%f0) -> f64 {
    %x = tensor.extract %b[%i] : tensor<4xf64>
    scf.reduce(%x : f64) {
      ^bb0(%l: f64, %r: f64):
        %sum = arith.addf %l, %r : f64
        scf.reduce.return %sum : f64
    }
  }
  vector.print %total : f64
  %picked = scf.index_switch %w#0 -> f64
  case 3 {
    scf.yield %f3 : f64
  }
  default {
    scf.yield %f0 : f64
  }
  vector.print %picked : f64
  %ten = arith.constant 10 : i64
  %big = call @factorial(%ten) : (i64) -> i64
  vector.print %big : i64
  return
}

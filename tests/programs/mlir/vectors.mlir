// The vector ops that reduce, mask and rearrange, and the rarer ops of scf, affine and memref.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %pad = arith.constant 7.0 : f32
  %a = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : vector<4xf32>
  %b = arith.constant dense<[9.0, 8.0]> : vector<2xf32>
  %m = vector.shape_cast %a : vector<4xf32> to vector<2x2xf32>
  %mask = vector.create_mask %c3 : vector<4xi1>

  %product = vector.contract {
    indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>],
    iterator_types = ["parallel", "parallel", "reduction"]
  } %m, %m, %m : vector<2x2xf32>, vector<2x2xf32> into vector<2x2xf32>
  vector.print %product : vector<2x2xf32>
  %outer = vector.outerproduct %b, %b, %m : vector<2xf32>, vector<2xf32>
  vector.print %outer : vector<2x2xf32>
  %sum = vector.mask %mask { vector.reduction <add>, %a : vector<4xf32> into f32 } : vector<4xi1> -> f32
  vector.print %sum : f32

  %put = vector.insert_strided_slice %b, %m {offsets = [1, 0], strides = [1]} : vector<2xf32> into vector<2x2xf32>
  %woven = vector.interleave %m, %put : vector<2x2xf32> -> vector<2x4xf32>
  vector.print %woven : vector<2x4xf32>
  %halves:2 = vector.deinterleave %a : vector<4xf32> -> vector<2xf32>
  %mixed = vector.shuffle %a, %halves#1 [4, 0, 5] : vector<4xf32>, vector<2xf32>
  vector.print %mixed : vector<3xf32>
  %each:3 = vector.to_elements %mixed : vector<3xf32>
  vector.print %each#2 : f32

  %room = memref.alloca() : memref<4xf32>
  %lanes = arith.constant dense<[3, 1, 0, 2]> : vector<4xi32>
  %some = arith.constant dense<[false, true, false, true]> : vector<4xi1>
  linalg.fill ins(%pad : f32) outs(%room : memref<4xf32>)
  vector.scatter %room[%c0][%lanes], %mask, %a : memref<4xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  vector.compressstore %room[%c1], %some, %a : memref<4xf32>, vector<4xi1>, vector<4xf32>
  %read = vector.transfer_read %room[%c0], %pad, %mask : memref<4xf32>, vector<4xf32>
  vector.print %read : vector<4xf32>
  %spread = vector.expandload %room[%c0], %some, %a : memref<4xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %picked = vector.gather %room[%c0][%lanes], %mask, %spread
    : memref<4xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.print %picked : vector<4xf32>

  %square = memref.expand_shape %room [[0, 1]] output_shape [2, 2] : memref<4xf32> into memref<2x2xf32>
  %turned = memref.transpose %square (i, j) -> (j, i) : memref<2x2xf32> to memref<2x2xf32, strided<[1, 2]>>
  %at:2 = affine.delinearize_index %c1 into (2, 2) : index, index
  %corner = memref.alloca_scope -> f32 {
    %x = memref.load %turned[%at#0, %at#1] : memref<2x2xf32, strided<[1, 2]>>
    memref.alloca_scope.return %x : f32
  }
  vector.print %corner : f32
  %place = affine.linearize_index [%c1, %c3, %c1] by (4, %c3) : index
  vector.print %place : index

  %from = arith.constant 100 : i8
  %to = arith.constant -56 : i8
  %step = arith.constant 40 : i8
  scf.for unsigned %i = %from to %to step %step : i8 {
    %large = arith.cmpi slt, %i, %step : i8
    vector.print %large : i1
  }
  %is_less = arith.cmpf olt, %corner, %pad : f32
  %chosen = scf.execute_region -> f32 {
    cf.cond_br %is_less, ^less, ^more
  ^less:
    scf.yield %sum : f32
  ^more:
    scf.yield %pad : f32
  }
  vector.print %chosen : f32
  return
}

memref.global "private" constant @table : memref<2xi32> = dense<[1, -2]> {alignment = 64 : i64}
memref.global @scratch : memref<f32> = uninitialized

func.func @literals() {
  %0 = arith.constant dense<[0x7FF0000000000000, -0.0, 1.0e-7, 0xFFF8000000000000, 0.1234567890123]> : tensor<5xf64>
  %1 = arith.constant dense<1.5> : tensor<1000000x1000000xf32>
  %2 = arith.constant sparse<[[0, 1], [2, 0]], [(1.0, -2.0), (3.5, 0.0)]> : tensor<3x2xcomplex<f32>>
  %3 = arith.constant sparse<[[0], [3]], [-1, 254]> : tensor<4xi8>
  %4 = arith.constant sparse<[[0], [2]], 2.0> : tensor<4xf16>
  %5 = arith.constant sparse<> : tensor<4x4xf32>
  %6 = arith.constant dense<[[true, false], [false, true]]> : vector<2x2xi1>
  %7 = arith.constant dense<"0x0100000002000000"> : tensor<2xi32>
  %8 = arith.constant dense<> : tensor<0xindex>
  %9 = arith.constant dense<4294967295> : tensor<ui32>
  %10 = arith.constant 1.0e-7 : f16
  %11 = arith.constant 0xFFC00000 : f32
  %12 = complex.constant [1.0 : f32, 2.0 : f32] : complex<f32>
  %13 = complex.constant [1.0, -2.0] : complex<f64>
  %14 = arith.constant -3 : index
  %15 = arith.constant true
  %16 = arith.constant dense<0.0> : vector<[4]xf64>
  %17 = arith.constant 0.1 : bf16
  return
}

func.func @scalars(%i: i32, %x: f32, %t: tensor<4xf32>, %z: complex<f32>, %n: index) -> i32 {
  %0 = arith.addi %i, %i overflow<nsw, nuw> : i32
  %1 = arith.trunci %0 : i32 to i8
  %2 = arith.fptosi %t : tensor<4xf32> to tensor<4xi32>
  %3 = arith.cmpf uno, %t, %t : tensor<4xf32>
  %4 = arith.select %3, %t, %t : tensor<4xi1>, tensor<4xf32>
  %5:2 = arith.addui_extended %i, %i : i32, i1
  %6 = arith.select %5#1, %x, %x : f32
  %7 = math.fpowi %x, %i fastmath<fast> : f32, i32
  %8 = math.isnan %x : f32
  %9 = complex.abs %z : complex<f32>
  %10 = complex.create %9, %x : complex<f32>
  %11 = index.constant 3
  %12 = index.maxs %11, %n
  %13 = affine.min affine_map<(d)[s] -> (d * 2 - s, (d + 1) floordiv 3, -d mod 4)>(%n)[%12]
  %14 = arith.extf %x : f32 to f64
  %15 = func.call @scalars(%i, %x, %t, %z, %n) : (i32, f32, tensor<4xf32>, complex<f32>, index) -> i32
  cf.assert %8, "no \"NaN\"\0A"
  cf.cond_br %8, ^second(%i : i32), ^second(%15 : i32)
^last:
  return %late : i32
^second(%k: i32):
  %late = arith.muli %k, %k : i32
  cf.br ^last
}

func.func @loops(%n: index, %x: f32, %c: i1, %k: i32) {
  %0 = scf.for %i = %n to %n step %n iter_args(%a = %x) -> f32 { scf.yield %a : f32 }
  scf.for %i = %k to %k step %k : i32 { scf.if %c { vector.print %i : i32 punctuation <no_punctuation> } }
  %1 = scf.if %c -> f32 { scf.yield %x : f32 } else { scf.yield %0 : f32 }
  %2:2 = scf.while (%a = %x) : (f32) -> (f32, index) {
    scf.condition(%c) %a, %n : f32, index
  } do {
  ^bb0(%a: f32, %b: index):
    scf.yield %a : f32
  }
  %3 = scf.parallel (%i, %j) = (%n, %n) to (%n, %n) step (%n, %n) init (%x) -> f32 {
    scf.reduce(%x : f32) {
    ^bb0(%a: f32, %b: f32):
      scf.reduce.return %a : f32
    }
  }
  scf.parallel (%i) = (%n) to (%n) step (%n) { }
  %4 = scf.execute_region -> f32 { scf.yield %x : f32 }
  %5 = scf.index_switch %n -> f32 case 2 { scf.yield %x : f32 } default { scf.yield %4 : f32 }
  affine.if affine_set<(d) : (d - 2 >= 0, d == 0)>(%n) { vector.print %x : f32 }
  return
}

func.func @shapes(%t: tensor<4x?xf32>, %m: memref<4x?xf32>, %n: index, %x: f32, %s: tensor<1xi32>) {
  %0 = tensor.extract_slice %t[1, %n] [1, %n] [1, 2] : tensor<4x?xf32> to tensor<?xf32>
  %1 = tensor.insert_slice %0 into %t[1, 0] [1, %n] [1, 1] : tensor<?xf32> into tensor<4x?xf32>
  %2 = tensor.collapse_shape %t [[0, 1]] : tensor<4x?xf32> into tensor<?xf32>
  %3 = tensor.expand_shape %2 [[0, 1]] output_shape [%n, 2] : tensor<?xf32> into tensor<?x2xf32>
  %4 = tensor.pad %t nofold low[1, %n] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<4x?xf32> to tensor<5x?xf32>
  %5 = tensor.generate %n { ^bb0(%i: index): tensor.yield %x : f32 } : tensor<?xf32>
  %6 = tensor.reshape %t(%s) : (tensor<4x?xf32>, tensor<1xi32>) -> tensor<?xf32>
  %7 = tensor.concat dim(0) %5, %6 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %8 = tensor.cast %t : tensor<4x?xf32> to tensor<*xf32>
  %9 = tensor.splat %x[%n] : tensor<?xf32>
  %10 = tensor.from_elements %x, %x : tensor<2xf32>
  %11 = bufferization.alloc_tensor() copy(%t) : tensor<4x?xf32>
  %12 = bufferization.to_buffer %t read_only : tensor<4x?xf32> to memref<4x?xf32>
  %13 = bufferization.to_tensor %m restrict writable : memref<4x?xf32> to tensor<4x?xf32>
  bufferization.materialize_in_destination %t in writable %m : (tensor<4x?xf32>, memref<4x?xf32>) -> ()
  %14 = memref.alloc(%n) {alignment = 64 : i64} : memref<?xf32>
  %15 = memref.realloc %14(%n) : memref<?xf32> to memref<?xf32>
  %16 = memref.subview %15[%n] [4] [2] : memref<?xf32> to memref<4xf32, strided<[2], offset: ?>>
  %17 = memref.reinterpret_cast %15 to offset: [0], sizes: [%n, 2], strides: [2, 1] : memref<?xf32> to memref<?x2xf32>
  %18 = memref.get_global @table : memref<2xi32>
  %19:6 = memref.extract_strided_metadata %m : memref<4x?xf32> -> memref<f32>, index, index, index, index, index
  %20 = memref.atomic_rmw maxnumf %x, %15[%n] : (f32, memref<?xf32>) -> f32
  %21 = builtin.unrealized_conversion_cast %n : index to i64
  %22 = llvm.mlir.poison : !llvm.struct<(array<2 x i64>, array<3 x i64>)>
  %23 = llvm.insertvalue %21, %22[0, 1] : !llvm.struct<(array<2 x i64>, array<3 x i64>)>
  %24 = llvm.extractvalue %23[1, 0] : !llvm.struct<(array<2 x i64>, array<3 x i64>)>
  linalg.fill ins(%x : f32) outs(%m : memref<4x?xf32>)
  return
}

func.func @vectors(%m: memref<?xf32>, %t: tensor<4x4xf32>, %n: index, %x: f32) {
  %0 = vector.broadcast %x : f32 to vector<4xf32>
  %mask = vector.create_mask %n : vector<4xi1>
  %lanes = vector.step : vector<4xindex>
  %1 = vector.maskedload %m[%n], %mask, %0 : memref<?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %2 = vector.gather %m[%n] [%lanes], %mask, %0 : memref<?xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.scatter %m[%n] [%lanes], %mask, %2 : memref<?xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32>
  vector.compressstore %m[%n], %mask, %1 : memref<?xf32>, vector<4xi1>, vector<4xf32>
  %3 = vector.reduction <add>, %1, %x fastmath<reassoc> : vector<4xf32> into f32
  %4 = vector.shuffle %1, %2 [0, 7] : vector<4xf32>, vector<4xf32>
  %5 = vector.extract %4[1] : f32 from vector<2xf32>
  %6 = vector.insert %5, %1[%n] : f32 into vector<4xf32>
  %7 = vector.transfer_read %t[%n, %n], %x {in_bounds = [true, false]} : tensor<4x4xf32>, vector<4x4xf32>
  %8 = vector.transfer_write %7, %t[%n, %n] : vector<4x4xf32>, tensor<4x4xf32>
  %9 = vector.transpose %7, [1, 0] : vector<4x4xf32> to vector<4x4xf32>
  %10 = vector.bitcast %1 : vector<4xf32> to vector<2xi64>
  %11 = vector.vscale
  %12 = vector.multi_reduction <mul>, %7, %0 [1] : vector<4x4xf32> to vector<4xf32>
  %13 = vector.constant_mask [2] : vector<4xi1>
  return
}

// Memrefs, vectors, push_back and the runtime's printers and generators.
memref.global "private" constant @table : memref<2x3xi32> = dense<[[1, 2, 3], [4, 5, 6]]>
func.func private @printMemrefF64(tensor<*xf64>)
func.func private @printMemrefI32(memref<*xi32>)
func.func private @printMemref1dF64(memref<?xf64>) attributes {llvm.emit_c_interface}
func.func private @printMemref3dF32(tensor<?x?x?xf32>) attributes {llvm.emit_c_interface}
func.func private @rtsrand(index) -> !llvm.ptr
func.func private @rtrand(!llvm.ptr, index) -> index
func.func private @rtdrand(!llvm.ptr)
func.func private @shuffle(memref<?xi64>, !llvm.ptr) attributes {llvm.emit_c_interface}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c7 = arith.constant 7 : index
  %c8 = arith.constant 8 : index
  %c10 = arith.constant 10 : index
  %c1000 = arith.constant 1000 : index
  %f1 = arith.constant 1.0 : f64
  %f2 = arith.constant 2.0 : f64
  %g = memref.get_global @table : memref<2x3xi32>
  %u = memref.cast %g : memref<2x3xi32> to memref<*xi32>
  call @printMemrefI32(%u) : (memref<*xi32>) -> ()
  %column = memref.subview %g[0, 1][2, 1][1, 1] : memref<2x3xi32> to memref<2xi32, strided<[3], offset: 1>>
  %copy = memref.alloca() : memref<2xi32>
  memref.copy %column, %copy : memref<2xi32, strided<[3], offset: 1>> to memref<2xi32>
  %pad0 = arith.constant 0 : i32
  %z0 = arith.constant 0 : index
  %read0 = vector.transfer_read %copy[%z0], %pad0 : memref<2xi32>, vector<2xi32>
  vector.print %read0 : vector<2xi32>
  %flat = memref.collapse_shape %g [[0, 1]] : memref<2x3xi32> into memref<6xi32>
  %v = vector.load %flat[%c1] : memref<6xi32>, vector<4xi32>
  %m = vector.shape_cast %v : vector<4xi32> to vector<2x2xi32>
  %t = vector.transpose %m, [1, 0] : vector<2x2xi32> to vector<2x2xi32>
  %sum = arith.addi %m, %t : vector<2x2xi32>
  vector.print %sum : vector<2x2xi32>
  %row = vector.extract %t[1] : vector<2xi32> from vector<2x2xi32>
  %wide = vector.broadcast %row : vector<2xi32> to vector<3x2xi32>
  %most = vector.reduction <maxsi>, %v : vector<4xi32> into i32
  %edited = vector.insert %most, %wide[2, 0] : i32 into vector<3x2xi32>
  vector.print %edited : vector<3x2xi32>
  %bits = vector.bitcast %v : vector<4xi32> to vector<8xi16>
  vector.print %bits : vector<8xi16>
  %less = arith.cmpi slt, %m, %t : vector<2x2xi32>
  vector.print %less : vector<2x2xi1>
  %b0 = memref.alloc(%c1) : memref<?xf64>
  %b1, %n1 = sparse_tensor.push_back %c0, %b0, %f2 : index, memref<?xf64>, f64
  %b2, %n2 = sparse_tensor.push_back %n1, %b1, %f1, %c10 : index, memref<?xf64>, f64, index
  %capacity = memref.dim %b2, %c0 : memref<?xf64>
  vector.print %capacity : index
  vector.print %n2 : index
  %used = memref.subview %b2[0][%n2][1] : memref<?xf64> to memref<?xf64, strided<[1]>>
  %plain = memref.cast %used : memref<?xf64, strided<[1]>> to memref<?xf64>
  call @printMemref1dF64(%plain) : (memref<?xf64>) -> ()
  memref.dealloc %b2 : memref<?xf64>
  %d = arith.constant dense<[[1.5, 0.0], [1234567.0, -0.0], [1.0e-7, 0x7FF0000000000000]]> : tensor<3x2xf64>
  %du = tensor.cast %d : tensor<3x2xf64> to tensor<*xf64>
  call @printMemrefF64(%du) : (tensor<*xf64>) -> ()
  %e = arith.constant dense<[[[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]]> : tensor<2x2x2xf32>
  %ed = tensor.cast %e : tensor<2x2x2xf32> to tensor<?x?x?xf32>
  call @printMemref3dF32(%ed) : (tensor<?x?x?xf32>) -> ()
  %generator = call @rtsrand(%c7) : (index) -> !llvm.ptr
  scf.for %i = %c0 to %c3 step %c1 {
    %r = func.call @rtrand(%generator, %c1000) : (!llvm.ptr, index) -> index
    vector.print %r : index
  }
  %order = memref.alloc(%c8) : memref<?xi64>
  call @shuffle(%order, %generator) : (memref<?xi64>, !llvm.ptr) -> ()
  sparse_tensor.sort heap_sort %c8, %order {perm_map = affine_map<(i) -> (i)>} : memref<?xi64>
  %sorted = vector.load %order[%c0] : memref<?xi64>, vector<8xi64>
  vector.print %sorted : vector<8xi64>
  memref.dealloc %order : memref<?xi64>
  call @rtdrand(%generator) : (!llvm.ptr) -> ()
  vector.print str "done\n"
  return
}

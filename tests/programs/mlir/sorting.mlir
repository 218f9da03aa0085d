// Each algorithm leaves equal keys where MLIR's does.
func.func @fill(%xy: memref<?xi32>, %y: memref<?xindex>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  scf.for %i = %c0 to %n step %c1 {
    memref.store %i, %y[%i] : memref<?xindex>
    scf.for %k = %c0 to %c3 step %c1 {
      %at = affine.apply affine_map<(i, k) -> (i * 3 + k)>(%i, %k)
      %square = arith.muli %at, %at : index
      %mixed = affine.apply affine_map<(x) -> ((x * 7919 mod 1009) mod 3)>(%square)
      %key = arith.index_cast %mixed : index to i32
      memref.store %key, %xy[%at] : memref<?xi32>
    }
  }
  return
}
func.func @digest(%y: memref<?xindex>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c31 = arith.constant 31 : index
  %hash = scf.for %i = %c0 to %n step %c1 iter_args(%h = %c0) -> index {
    %x = memref.load %y[%i] : memref<?xindex>
    %scaled = arith.muli %h, %c31 : index
    %next = arith.addi %scaled, %x : index
    scf.yield %next : index
  }
  vector.print %hash : index
  return
}
#keys = affine_map<(i, j) -> (j, i)>
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c1500 = arith.constant 1500 : index
  %c4500 = arith.constant 4500 : index
  %counts = arith.constant dense<[0, 2, 5, 6, 9, 31, 200, 1500]> : tensor<8xindex>
  %xy = memref.alloc(%c4500) : memref<?xi32>
  %y = memref.alloc(%c1500) : memref<?xindex>
  scf.for %case = %c0 to %c8 step %c1 {
    %n = tensor.extract %counts[%case] : tensor<8xindex>
    func.call @fill(%xy, %y, %n) : (memref<?xi32>, memref<?xindex>, index) -> ()
    sparse_tensor.sort quick_sort %n, %xy jointly %y {perm_map = #keys, ny = 1 : index} : memref<?xi32> jointly memref<?xindex>
    func.call @digest(%y, %n) : (memref<?xindex>, index) -> ()
    func.call @fill(%xy, %y, %n) : (memref<?xi32>, memref<?xindex>, index) -> ()
    sparse_tensor.sort insertion_sort_stable %n, %xy jointly %y {perm_map = #keys, ny = 1 : index} : memref<?xi32> jointly memref<?xindex>
    func.call @digest(%y, %n) : (memref<?xindex>, index) -> ()
    func.call @fill(%xy, %y, %n) : (memref<?xi32>, memref<?xindex>, index) -> ()
    sparse_tensor.sort hybrid_quick_sort %n, %xy jointly %y {perm_map = #keys, ny = 1 : index} : memref<?xi32> jointly memref<?xindex>
    func.call @digest(%y, %n) : (memref<?xindex>, index) -> ()
    %some = arith.cmpi ugt, %n, %c1 : index
    scf.if %some {
      func.call @fill(%xy, %y, %n) : (memref<?xi32>, memref<?xindex>, index) -> ()
      sparse_tensor.sort heap_sort %n, %xy jointly %y {perm_map = #keys, ny = 1 : index} : memref<?xi32> jointly memref<?xindex>
      func.call @digest(%y, %n) : (memref<?xindex>, index) -> ()
    }
  }
  memref.dealloc %xy : memref<?xi32>
  memref.dealloc %y : memref<?xindex>
  return
}

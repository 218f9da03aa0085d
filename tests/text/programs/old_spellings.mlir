#CSC = #sparse_tensor.encoding<{
  dimLevelType = ["dense", "compressed"], dimOrdering = affine_map<(i, j) -> (j, i)>, pointerBitWidth = 32, indexBitWidth = 32
}>
#CSR = #sparse_tensor.encoding<{ dimLevelType = ["dense", "compressed"] }>
#COO = #sparse_tensor.encoding<{ lvlTypes = ["compressed-nu", "singleton"], posWidth = 32, crdWidth = 32 }>
#Vector = #sparse_tensor.encoding<{ dimLevelType = ["compressed"], indexBitWidth = 32 }>
#Batched = #sparse_tensor.encoding<{ dimLevelType = ["dense", "compressed-hi-nu", "singleton"] }>
!Rest = type memref<2xindex, affine_map<(i) -> (i + 2)>>

func private @getTensorFilename(index) -> !llvm.ptr<i8>

func @packed(%values: tensor<3xf64>, %coordinates: tensor<3x2xi32>) -> tensor<4x4xf64, #COO> {
  %t = sparse_tensor.pack %values, %coordinates : tensor<3xf64>, tensor<3x2xi32> to tensor<4x4xf64, #COO>
  return %t : tensor<4x4xf64, #COO>
}

func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = constant 3 : index
  %zero = arith.constant 0.0 : f64
  %x = arith.constant 2.5 : f64
  %true = arith.constant true
  %cursor = memref.alloca(%c3) : memref<?xindex>

  %t = sparse_tensor.init [%c3, %c3] : tensor<?x?xf64, #CSC>
  scf.for %j = %c0 to %c3 step %c1 {
    %keep = arith.cmpi "ne", %j, %c1 : index
    scf.if %keep {
      memref.store %j, %cursor[%c0] : memref<?xindex>
      memref.store %c1, %cursor[%c1] : memref<?xindex>
      sparse_tensor.lex_insert %t, %cursor, %x : tensor<?x?xf64, #CSC>, memref<?xindex>, f64
    }
  }
  %done = sparse_tensor.load %t hasInserts : tensor<?x?xf64, #CSC>
  %pointers = sparse_tensor.pointers %done, %c1 : tensor<?x?xf64, #CSC> to memref<?xi32>
  %none = arith.constant 0 : i32
  %p = vector.transfer_read %pointers[%c0], %none : memref<?xi32>, vector<4xi32>
  vector.print %p : vector<4xi32>
  sparse_tensor.release %done : tensor<?x?xf64, #CSC>

  %u = sparse_tensor.init [%c3, %c3] : tensor<3x3xf64, #CSR>
  %values, %filled, %added, %count = sparse_tensor.expand %u : tensor<3x3xf64, #CSR> to memref<?xf64>, memref<?xi1>, memref<?xindex>, index
  memref.store %x, %values[%c1] : memref<?xf64>
  memref.store %true, %filled[%c1] : memref<?xi1>
  memref.store %c1, %added[%c0] : memref<?xindex>
  sparse_tensor.compress %u, %cursor, %values, %filled, %added, %c1
    : tensor<3x3xf64, #CSR>, memref<?xindex>, memref<?xf64>, memref<?xi1>, memref<?xindex>, index
  %row = sparse_tensor.load %u hasInserts : tensor<3x3xf64, #CSR>
  %dense = sparse_tensor.convert %row : tensor<3x3xf64, #CSR> to tensor<3x3xf64>
  %buffer = bufferization.to_memref %dense : memref<3x3xf64>
  %again = bufferization.to_tensor %buffer : memref<3x3xf64>
  %d = vector.transfer_read %again[%c0, %c0], %zero : tensor<3x3xf64>, vector<3x3xf64>
  vector.print %d : vector<3x3xf64>

  %data = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf64>
  %where = arith.constant dense<[[0, 1], [2, 2], [3, 0]]> : tensor<3x2xi32>
  %coo = call @packed(%data, %where) : (tensor<3xf64>, tensor<3x2xi32>) -> tensor<4x4xf64, #COO>
  %v, %c, %n = sparse_tensor.unpack %coo : tensor<4x4xf64, #COO> to tensor<5xf64>, tensor<5x2xi32>, i32
  %vs = vector.transfer_read %v[%c0], %zero : tensor<5xf64>, vector<3xf64>
  %cs = vector.transfer_read %c[%c0, %c0], %none : tensor<5x2xi32>, vector<3x2xi32>
  vector.print %vs : vector<3xf64>
  vector.print %cs : vector<3x2xi32>
  vector.print %n : i32

  %places = arith.constant dense<[[1], [4], [6]]> : tensor<3x1xi32>
  %vector = sparse_tensor.pack %data, %places : tensor<3xf64>, tensor<3x1xi32> to tensor<8xf64, #Vector>
  %one:3 = sparse_tensor.unpack %vector : tensor<8xf64, #Vector> to tensor<?xf64>, tensor<?x1xi32>, index
  %ps = vector.transfer_read %one#1[%c0, %c0], %none : tensor<?x1xi32>, vector<3x1xi32>
  vector.print %ps : vector<3x1xi32>

  %bv = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 0.0]]> : tensor<2x3xf64>
  %bc = arith.constant dense<[[[1, 2], [5, 6], [7, 8]], [[2, 3], [4, 2], [0, 0]]]> : tensor<2x3x2xindex>
  %batched = sparse_tensor.pack %bv, %bc batched_lvls = 1 : tensor<2x3xf64>, tensor<2x3x2xindex> to tensor<2x10x10xf64, #Batched>
  %sum = sparse_tensor.foreach in %batched init(%c0) : tensor<2x10x10xf64, #Batched>, index -> index do {
  ^bb0(%b: index, %i: index, %j: index, %entry: f64, %seen: index):
    %next = arith.addi %seen, %c1 : index
    sparse_tensor.yield %next : index
  }
  vector.print %sum : index
  %b:3 = sparse_tensor.unpack %batched batched_lvls = 1 : tensor<2x10x10xf64, #Batched> to tensor<2x3xf64>, tensor<2x3x2xindex>, i32
  %bvs = vector.transfer_read %b#0[%c0, %c0], %zero : tensor<2x3xf64>, vector<2x3xf64>
  %bcs = vector.transfer_read %b#1[%c0, %c0, %c0], %c0 : tensor<2x3x2xindex>, vector<2x3x2xindex>
  vector.print %bvs : vector<2x3xf64>
  vector.print %bcs : vector<2x3x2xindex>
  vector.print %b#2 : i32

  %e = linalg.init_tensor [%c3, 2] : tensor<?x2xf64>
  %f = linalg.fill(%x, %e) : f64, tensor<?x2xf64> -> tensor<?x2xf64>
  %g = tensor.expand_shape %f [[0, 1], [2]] : tensor<?x2xf64> into tensor<?x1x2xf64>
  %size = tensor.dim %g, %c0 : tensor<?x1x2xf64>
  vector.print %size : index
  %lane = vector.extract %vs[2] : vector<3xf64>
  vector.print %lane : f64
  %moved = vector.insertelement %lane, %vs[%c0 : index] : vector<3xf64>
  %first = vector.extractelement %moved[%c0 : index] : vector<3xf64>
  %least = vector.reduction <minf>, %vs : vector<3xf64> into f64
  %total = scf.parallel (%i) = (%c0) to (%c3) step (%c1) init (%least) -> f64 {
    scf.reduce(%first) : f64 { ^bb0(%l0: f64, %l1: f64): %l2 = arith.addf %l0, %l1 : f64 scf.reduce.return %l2 : f64 }
    scf.yield
  }
  vector.print %total : f64

  %c2 = arith.constant 2 : index
  %keys = memref.alloca() : memref<4xindex>
  linalg.fill(%c1, %keys) : index, memref<4xindex>
  memref.store %c3, %keys[%c0] : memref<4xindex>
  %minor = memref.subview %keys[0][2][1] : memref<4xindex> to memref<2xindex>
  %major = memref.subview %keys[2][2][1] : memref<4xindex> to !Rest
  sparse_tensor.sort stable %c2, %major, %minor : !Rest, memref<2xindex>
  %key = memref.load %minor[%c1] : memref<2xindex>
  vector.print %key : index
  return
}

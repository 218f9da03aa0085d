#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed), // a comment
                                 posWidth = 32, crdWidth = 16 }>
#COO = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton) }>
#Loose = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique, nonordered), j : singleton(nonordered)) }>
#CSC = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed), posWidth = 32, crdWidth = 16 }>
#Slice = #sparse_tensor.encoding<{
  map = (i : #sparse_tensor<slice(1, 4, 1)>, j : #sparse_tensor<slice(?, ?, ?)>) -> (i : dense, j : compressed)
}>
#Ones = #sparse_tensor.encoding<{ map = (i) -> (i : compressed), explicitVal = 1.0 : f32, implicitVal = 0.0 : f32 }>
!Matrix = tensor<4x6xf64, #CSR>
!File = !llvm.ptr
#trait = {
  indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
  iterator_types = ["parallel", "reduction"], doc = "x(i) += \"A\""
}
module @named attributes {test.mark} {
  func.func private @external(tensor<*xf64>, tensor<8xf32, #Ones>) -> (index) attributes { llvm.emit_c_interface }

  func.func @storage(%file: !File, %i: index, %x: f64, %slice: tensor<4x?xf64, #Slice>,
                     %values: tensor<9xf64> {bufferization.access = "read"}) -> (!Matrix, index) {
    %a = sparse_tensor.new %file : !File to !Matrix
    %coo = sparse_tensor.convert %a : !Matrix to tensor<4x6xf64, #Loose>
    %sorted = sparse_tensor.reorder_coo hybrid_quick_sort %coo : tensor<4x6xf64, #Loose> to tensor<4x6xf64, #COO>
    %t = sparse_tensor.reinterpret_map %a : !Matrix to tensor<6x4xf64, #CSC>
    %p = sparse_tensor.positions %a {level = 1 : index} : !Matrix to memref<?xi32>
    %c = sparse_tensor.coordinates %a {level = 1 : index} : !Matrix to memref<?xi16>
    %b = sparse_tensor.coordinates_buffer %sorted : tensor<4x6xf64, #COO> to memref<?xindex>
    %v = sparse_tensor.values %a : !Matrix to memref<?xf64>
    %n = sparse_tensor.number_of_entries %a : !Matrix
    %l = sparse_tensor.lvl %a, %i : !Matrix
    %o = sparse_tensor.slice.offset %slice at 1 : tensor<4x?xf64, #Slice>
    %s = sparse_tensor.slice.stride %slice at 0 : tensor<4x?xf64, #Slice>
    %both = sparse_tensor.concatenate %a, %coo {dimension = 0 : index} : !Matrix, tensor<4x6xf64, #Loose> to tensor<8x6xf64>
    %pos = arith.constant dense<[0, 1, 2, 3, 9]> : tensor<5xi32>
    %crd = arith.constant dense<0> : tensor<9xi16>
    %made = sparse_tensor.assemble (%pos, %crd), %values : (tensor<5xi32>, tensor<9xi16>), tensor<9xf64> to !Matrix
    %parts:6 = sparse_tensor.disassemble %made : !Matrix out_lvls(%pos, %crd : tensor<5xi32>, tensor<9xi16>)
      out_vals(%values : tensor<9xf64>) -> (tensor<5xi32>, tensor<9xi16>), tensor<9xf64>, (index, tensor<i32>), i64
    %e = bufferization.alloc_tensor() size_hint=%i : !Matrix
    %w, %filled, %added, %count = sparse_tensor.expand %e : !Matrix to memref<?xf64>, memref<?xi1>, memref<?xindex>
    %e1 = sparse_tensor.compress %w, %filled, %added, %count into %e[%i] : memref<?xf64>, memref<?xi1>, memref<?xindex>, !Matrix
    %e2 = tensor.insert %x into %e1[%i, %parts#3] : !Matrix
    %done = sparse_tensor.load %e2 hasInserts : !Matrix
    %grown, %size = sparse_tensor.push_back inbounds %i, %v, %x, %n : index, memref<?xf64>, f64, index
    sparse_tensor.sort heap_sort %n, %b jointly %v {perm_map = affine_map<(i, j) -> (j, i)>} : memref<?xindex> jointly memref<?xf64>
    %spec = sparse_tensor.storage_specifier.init : !sparse_tensor.storage_specifier<#CSR>
    %set = sparse_tensor.storage_specifier.set %spec val_mem_sz with %i : !sparse_tensor.storage_specifier<#CSR>
    %view = sparse_tensor.storage_specifier.init with %set
      : from !sparse_tensor.storage_specifier<#CSR> to !sparse_tensor.storage_specifier<#Slice>
    %sum = sparse_tensor.foreach in %a init(%x) : !Matrix, f64 -> f64 do {
      ^bb0(%row: index, %column: index, %entry: f64, %total: f64):
        %next = arith.addf %entry, %total fastmath<nnan,contract> : f64
        sparse_tensor.yield %next : f64
    }
    sparse_tensor.foreach in %a : !Matrix do {
      ^bb0(%row: index, %column: index, %entry: f64):
        vector.print %entry : f64
    }
    %has = sparse_tensor.has_runtime_library
    sparse_tensor.print %a : !Matrix
    sparse_tensor.out %a, %file : !Matrix, !File
    bufferization.dealloc_tensor %a : !Matrix
    return %done, %n : !Matrix, index
  }

  func.func @semiring(%a: !Matrix, %b: !Matrix, %x: tensor<4xf64>) -> tensor<4xf64> {
    %one = arith.constant 1.0 : f64
    %r = linalg.generic #trait ins(%a, %b : !Matrix, !Matrix) outs(%x : tensor<4xf64>) attrs = {sorted = true} {
      ^bb(%u: f64, %v: f64, %w: f64):
        %0 = sparse_tensor.binary %u, %v : f64, f64 to f64 overlap={} left=identity right={
          ^bb0(%y: f64):
            %m = arith.negf %y : f64
            sparse_tensor.yield %m : f64
        }
        %1 = sparse_tensor.unary %0 : f64 to f64 present={} absent={ sparse_tensor.yield %one : f64 }
        %2 = sparse_tensor.select %1 : f64 {
          ^bb0(%y: f64):
            %keep = arith.cmpf "ogt", %y, %one : f64
            sparse_tensor.yield %keep : i1
        }
        %3 = sparse_tensor.reduce %w, %2, %one : f64 {
          ^bb0(%y: f64, %z: f64):
            %m = arith.mulf %y, %z : f64
            sparse_tensor.yield %m : f64
        }
        linalg.yield %3 : f64
    } -> tensor<4xf64>
    return %r : tensor<4xf64>
  }
}

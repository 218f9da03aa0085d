#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#COO = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton) }>
#Vector = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!COO = tensor<3x3xi32, #COO>
!Rows = !sparse_tensor.iter_space<#COO, lvls = 0>
!Columns = !sparse_tensor.iter_space<#COO, lvls = 1>
!Entries = !sparse_tensor.iter_space<#Vector, lvls = 0>
!Entry = !sparse_tensor.iterator<#Vector, lvls = 0>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %d = arith.constant dense<[[1, 0, 7], [0, 0, 0], [9, 4, 0]]> : tensor<3x3xi32>
  %coo = sparse_tensor.convert %d : tensor<3x3xi32> to !COO
  %rows = sparse_tensor.extract_iteration_space %coo lvls = 0 : !COO -> !Rows
  sparse_tensor.iterate %row in %rows at(%i) : !Rows {
    %columns = sparse_tensor.extract_iteration_space %coo at %row lvls = 1 : !COO, !sparse_tensor.iterator<#COO, lvls = 0> -> !Columns
    %sum = sparse_tensor.iterate %entry in %columns iter_args(%total = %zero) : !Columns -> i32 {
      %v = sparse_tensor.extract_value %coo at %entry : !COO, !sparse_tensor.iterator<#COO, lvls = 1>
      %next = arith.addi %total, %v : i32
      sparse_tensor.yield %next : i32
    }
    vector.print %i : index
    vector.print %sum : i32
  }

  %dx = arith.constant dense<[1, 0, 2, 0, 3]> : tensor<5xi32>
  %dy = arith.constant dense<[0, 0, 10, 20, 0]> : tensor<5xi32>
  %x = sparse_tensor.convert %dx : tensor<5xi32> to tensor<5xi32, #Vector>
  %y = sparse_tensor.convert %dy : tensor<5xi32> to tensor<5xi32, #Vector>
  %xs = sparse_tensor.extract_iteration_space %x lvls = 0 : tensor<5xi32, #Vector> -> !Entries
  %ys = sparse_tensor.extract_iteration_space %y lvls = 0 : tensor<5xi32, #Vector> -> !Entries
  %last = sparse_tensor.coiterate (%xs, %ys) at(%i) iter_args(%seen = %c0) : (!Entries, !Entries) -> index
  case %p, %q {
    %v = sparse_tensor.extract_value %y at %q : tensor<5xi32, #Vector>, !Entry
    vector.print %v : i32
    sparse_tensor.yield %i : index
  }
  case %p, _ {
    %v = sparse_tensor.extract_value %x at %p : tensor<5xi32, #Vector>, !Entry
    vector.print %v : i32
    sparse_tensor.yield %i : index
  }
  vector.print %last : index

  %m = memref.alloc() : memref<8xindex>
  affine.for %i = 0 to 4 {
    %v = affine.apply affine_map<(d) -> ((d - 2) mod 3 + (d - 2) floordiv 2 + 5)>(%i)
    affine.store %v, %m[%i * 2 + 1] : memref<8xindex>
  }
  %total = affine.for %i = 1 to 8 step 2 iter_args(%t = %c0) -> index {
    %v = affine.load %m[%i] : memref<8xindex>
    %w = affine.if affine_set<(d) : (d - 3 >= 0)>(%i) -> index { affine.yield %v : index } else { affine.yield %c1 : index }
    %next = index.add %t, %w
    affine.yield %next : index
  }
  vector.print %total : index
  %chosen = scf.index_switch %c1 -> index case 0 { scf.yield %c0 : index } case 1 { scf.yield %total : index }
                                          default { scf.yield %c1 : index }
  vector.print %chosen : index
  memref.dealloc %m : memref<8xindex>

  %lowest = arith.constant dense<-1> : tensor<3xi32>
  %best, %where = linalg.reduce ins(%d, %d : tensor<3x3xi32>, tensor<3x3xi32>) outs(%lowest, %lowest : tensor<3xi32>, tensor<3xi32>)
    dimensions = [1] (%v: i32, %unused: i32, %most: i32, %at: i32) {
      %j = linalg.index 1 : index
      %column = arith.index_cast %j : index to i32
      %wins = arith.cmpi sgt, %v, %most : i32
      %new = arith.select %wins, %v, %most : i32
      %place = arith.select %wins, %column, %at : i32
      linalg.yield %new, %place : i32, i32
    }
  %e = tensor.empty() : tensor<3xi32>
  %plus, %times = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>,
                                                   affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
    ins(%best, %where : tensor<3xi32>, tensor<3xi32>) outs(%e, %e : tensor<3xi32>, tensor<3xi32>) {
    ^bb0(%u: i32, %v: i32, %o: i32, %p: i32):
      %s = arith.addi %u, %v : i32
      %t = arith.muli %u, %v : i32
      linalg.yield %s, %t : i32, i32
  } -> (tensor<3xi32>, tensor<3xi32>)
  %both = arith.subi %plus, %times : tensor<3xi32>
  %shifted = scf.forall (%i) in (2) shared_outs(%o = %both) -> tensor<3xi32> {
    %part = tensor.extract_slice %plus[%i] [1] [1] : tensor<3xi32> to tensor<1xi32>
    %j = index.add %i, %c1
    scf.forall.in_parallel { tensor.parallel_insert_slice %part into %o[%j] [1] [1] : tensor<1xi32> into tensor<3xi32> }
  }
  %v = vector.transfer_read %shifted[%c0], %zero : tensor<3xi32>, vector<3xi32>
  vector.print %v : vector<3xi32>
  return
}

#C = #sparse_tensor.encoding<{map=(i,j)->(i:dense,j:compressed)}>
func.func @f(%t: tensor<?x?xf64,#C>, %i: index, %m: memref<?xindex>, %a: tensor<4x4xf32>, %v: tensor<4xf32>, %s: !sparse_tensor.storage_specifier<#C>) {
 %0 = sparse_tensor.extract_iteration_space %t lvls = 0 : tensor<?x?xf64,#C> -> !sparse_tensor.iter_space<#C, lvls = 0>
 %r = sparse_tensor.iterate %it in %0 at(%c) iter_args(%x = %i) : !sparse_tensor.iter_space<#C, lvls = 0> -> index {
   %1 = sparse_tensor.extract_iteration_space %t at %it lvls = 1
     : tensor<?x?xf64,#C>, !sparse_tensor.iterator<#C, lvls = 0> -> !sparse_tensor.iter_space<#C, lvls = 1>
   sparse_tensor.iterate %entry in %1 : !sparse_tensor.iter_space<#C, lvls = 1> {
     %2 = sparse_tensor.extract_value %t at %entry : tensor<?x?xf64,#C>, !sparse_tensor.iterator<#C, lvls = 1>
   }
   sparse_tensor.yield %x : index }
 %q = sparse_tensor.coiterate (%0, %0) at(%c) iter_args(%x = %i) : (!sparse_tensor.iter_space<#C, lvls = 0>, !sparse_tensor.iter_space<#C, lvls = 0>) -> index
 case %a1, _ { sparse_tensor.yield %x : index } case %a1, %a2 { sparse_tensor.yield %x : index }
 sparse_tensor.sort quick_sort %i, %m {perm_map = affine_map<(i)->(i)>, ny = 1 : index} : memref<?xindex>
 %g = sparse_tensor.storage_specifier.get %s lvl_sz at 0 : !sparse_tensor.storage_specifier<#C>
 %k:2 = sparse_tensor.crd_translate dim_to_lvl [%i, %i] as #C : index, index
 vector.print str "caf\C3\A9 é\n"
 vector.print punctuation <comma>
 %mm = linalg.matmul ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
 %e = linalg.elementwise kind=#linalg.elementwise_kind<exp> ins(%a : tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
 %mp = linalg.map { arith.addf } ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>)
 %mp2 = linalg.map ins(%a : tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) (%x: f32, %y: f32) { linalg.yield %y : f32 }
 %rd = linalg.reduce { arith.subf } ins(%a : tensor<4x4xf32>) outs(%v : tensor<4xf32>) dimensions = [1]
 %b = index.cmp slt(%i, %i)
 %p = ub.poison : f32
 %d = arith.divsi %i, %i exact : index
 %tr = vector.transfer_read %a[%i, %i], %p : tensor<4x4xf32>, vector<4xf32>
 memref.prefetch %m[%i], read, locality<3>, data : memref<?xindex>
 affine.for %j = 0 to %i step 2 { %l = affine.load %m[%j + symbol(%i)] : memref<?xindex> }
 %fa = scf.forall (%j) in (%i) shared_outs(%o = %v) -> tensor<4xf32> { scf.forall.in_parallel {} }
 %gg = arith.constant 1 : i32
 cf.switch %gg : i32, [ default: ^a, 1: ^a ]
^a:
 return
}

// RUN: --stage-sparse-ops | STAGED
// RUN: --stage-sparse-ops="s2s-strategy=direct" | DIRECT
// RUN: --post-sparsification-rewrite="s2s-strategy=2" | DIRECT
// RUN: --stage-sparse-ops --lower-sparse-ops-to-foreach | FOREACH
// RUN: --post-sparsification-rewrite | LOOPS
// RUN: --post-sparsification-rewrite --sparse-tensor-codegen | FREED
// RUN: --post-sparsification-rewrite --sparse-tensor-codegen="create-sparse-deallocs=false" | KEPT

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#CSC = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed) }>

func.func @transpose(%a: tensor<?x?xf64, #CSR>) -> tensor<?x?xf64, #CSC> {
  %0 = sparse_tensor.convert %a : tensor<?x?xf64, #CSR> to tensor<?x?xf64, #CSC>
  return %0 : tensor<?x?xf64, #CSC>
}

// STAGED: compressed(nonunique, nonordered)
// STAGED: sparse_tensor.convert %arg0
// STAGED: %[[SORTED:.*]] = sparse_tensor.reorder_coo
// STAGED: sparse_tensor.convert %[[SORTED]]
// STAGED: bufferization.dealloc_tensor %[[SORTED]]

// DIRECT-NOT: singleton
// DIRECT: sparse_tensor.convert %arg0 {s2s_strategy = "direct"}

// FOREACH: sparse_tensor.foreach in %arg0
// FOREACH: tensor.insert
// FOREACH: sparse_tensor.reorder_coo
// FOREACH: sparse_tensor.foreach

// LOOPS-NOT: sparse_tensor.foreach
// LOOPS: sparse_tensor.positions %arg0
// LOOPS: scf.for
// LOOPS: tensor.insert
// LOOPS-NOT: sparse_tensor.foreach

// FREED: memref.dealloc

// KEPT-NOT: memref.dealloc
// KEPT: func.func @transpose
// KEPT-NOT: memref.dealloc

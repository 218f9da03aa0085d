// RUN: --sparse-tensor-codegen="enable-buffer-initialization" | ZEROED
// RUN: --sparse-tensor-codegen | FRESH
// RUN: --sparsification="vl=8" | NARROW
// RUN: --sparsification="vl=8 enable-index-optimizations=false" | WIDE

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
#each = affine_map<(i) -> (i)>

// ZEROED:      %[[VALUES:[0-9]+]] = memref.alloc({{.*}}) : memref<?xf32>
// ZEROED-NEXT: %[[ZERO:[a-z_0-9]+]] = arith.constant 0.0
// ZEROED-NEXT: linalg.fill ins(%[[ZERO]] : f32) outs(%[[VALUES]] :
// FRESH:       memref.alloc({{.*}}) : memref<?xf32>
// FRESH-NOT:   linalg.fill ins(%{{.*}} : f32)
// FRESH:       memref.realloc {{.*}} to memref<?xf32>
// NARROW:      vector.create_mask {{.*}} : vector<8xi1>
// WIDE-NOT:    vector.create_mask
// WIDE:        arith.cmpi slt, {{.*}} : vector<8xindex>
// WIDE-NOT:    vector.create_mask
func.func @total(%v: tensor<?xf32, #SV>, %w: tensor<?xf32, #SV>, %start: tensor<f32>) -> (tensor<?xf32, #SV>, tensor<f32>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %v, %c0 : tensor<?xf32, #SV>
  %empty = tensor.empty(%n) : tensor<?xf32, #SV>
  %sum = linalg.add ins(%v, %w : tensor<?xf32, #SV>, tensor<?xf32, #SV>) outs(%empty : tensor<?xf32, #SV>) -> tensor<?xf32, #SV>
  %total = linalg.generic {indexing_maps = [#each, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
      ins(%v : tensor<?xf32, #SV>) outs(%start : tensor<f32>) {
    ^bb0(%x: f32, %partial: f32):
      %next = arith.addf %partial, %x : f32
      linalg.yield %next : f32
  } -> tensor<f32>
  return %sum, %total : tensor<?xf32, #SV>, tensor<f32>
}

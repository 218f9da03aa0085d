// RUN: --convert-elementwise-to-linalg --linalg-fuse-elementwise-ops | FUSED
// RUN: --linalg-generalize-named-ops --pre-sparsification-rewrite | PRE
// RUN: --canonicalize | FOLDED
// RUN: --cse | SHARED

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
!CSR = tensor<8x8xf64, #CSR>
!Dense = tensor<8x8xf64>

func.func @chain(%a: !Dense) -> !Dense {
  %0 = math.exp %a : !Dense
  %1 = arith.addf %0, %a : !Dense
  return %1 : !Dense
}

// FUSED-LABEL: @chain
// FUSED: linalg.generic
// FUSED-NOT: linalg.generic
// FUSED: math.exp {{.*}} : f64
// FUSED-NEXT: arith.addf

func.func @sampled(%s: !CSR, %a: !Dense) -> !CSR {
  %zero = arith.constant dense<0.0> : !Dense
  %0 = linalg.matmul ins(%a, %a : !Dense, !Dense) outs(%zero : !Dense) -> !Dense
  %e = tensor.empty() : !CSR
  %1 = linalg.mul ins(%0, %s : !Dense, !CSR) outs(%e : !CSR) -> !CSR
  return %1 : !CSR
}

// PRE-LABEL: @sampled
// PRE: linalg.generic {{.*}} "reduction"]} ins(%arg1, %arg1, %arg0 :
// PRE-NOT: linalg.generic

func.func @product(%s: !CSR, %one: tensor<f64>) -> tensor<f64> {
  %0 = linalg.reduce { arith.mulf } ins(%s : !CSR) outs(%one : tensor<f64>) dimensions = [0, 1]
  return %0 : tensor<f64>
}

// PRE-LABEL: @product
// PRE: sparse_tensor.unary
// PRE: absent

func.func @folds(%s: !CSR, %n: index) -> (!CSR, index, index) {
  %c1 = arith.constant 1 : index
  %same = sparse_tensor.convert %s : !CSR to !CSR
  %size = sparse_tensor.lvl %s, %c1 : !CSR
  %nine = arith.addi %size, %c1 : index
  %0 = arith.muli %n, %nine : index
  %1 = arith.muli %n, %nine : index
  return %same, %0, %1 : !CSR, index, index
}

// FOLDED-LABEL: @folds
// FOLDED-NEXT: %c9 = arith.constant 9 : index
// FOLDED-NEXT: arith.muli %arg1, %c9
// FOLDED-NEXT: arith.muli %arg1, %c9
// FOLDED-NEXT: return %arg0

// SHARED-LABEL: @folds
// SHARED: %[[PRODUCT:.*]] = arith.muli
// SHARED-NEXT: return {{.*}}, %[[PRODUCT]], %[[PRODUCT]]

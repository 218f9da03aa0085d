"""Reads semi-affine expressions, which multiply or divide by symbols. xDSL's parser takes only constants there."""

from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstantExpr, AffineExpr
from xdsl.parser import AffineParser
from xdsl.utils.mlir_lexer import MLIRToken

_SCALINGS = {kind.get_token(): kind for kind in AffineBinaryOpKind if kind is not AffineBinaryOpKind.Add}


class SemiAffineParser(AffineParser):
    """As in MLIR, one factor of a product, and every divisor, must be free of dimensions."""

    def _create_binop_expr(self, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken) -> AffineExpr:
        kind = _SCALINGS.get(binop.text)
        if kind is AffineBinaryOpKind.Mul and (rhs.used_dims() or isinstance(lhs, AffineConstantExpr)):
            lhs, rhs = rhs, lhs
        if kind is None or isinstance(rhs, AffineConstantExpr):
            return super()._create_binop_expr(lhs, rhs, binop)
        if rhs.used_dims():
            operand = "one operand" if kind is AffineBinaryOpKind.Mul else "the right operand"
            cause = f"non-affine expression: {operand} of '{binop.text}' must be constant or symbolic"
            self.raise_error(cause, binop.span)
        return AffineBinaryOpExpr(kind, lhs, rhs)

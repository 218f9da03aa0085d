"""Solves A x = b for a symmetric positive definite A, with one compiled program a step."""

import numpy as np

import sparsa as sa


@sa.jit
def step(A, x, residual, direction, square):
    image = A @ direction
    length = square / (direction @ image)
    residual = residual - length * image
    new_square = residual @ residual
    return x + length * direction, residual, residual + new_square / square * direction, new_square


def conjugate_gradients(A, b, tolerance=1e-8, most_steps=10_000):
    A, x, residual, direction, square = sa.optimize(A), np.zeros_like(b), b, b, b @ b
    enough = tolerance**2 * square
    for _ in range(most_steps):
        if square <= enough:
            break
        x, residual, direction, square = step(A, x, residual, direction, square)
    return x


if __name__ == "__main__":
    line = sa.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(200, 200))
    A = sa.kron(line, sa.eye(200)) + sa.kron(sa.eye(200), line)
    b = np.ones(A.shape[0])
    print("residual:", np.linalg.norm(A @ conjugate_gradients(A, b) - b))

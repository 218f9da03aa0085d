"""The modules that lower the ops of array code. Importing one registers what it `handles`."""

from sparsa.compiler.lowering import control, cumulative, kernels, ranking, rearranging, row_blocks, tensors
from sparsa.compiler.passes import rounding

MODULES = (control, kernels, ranking, rearranging, rounding, row_blocks, cumulative, tensors)

"""Lowers tensors to buffers and kernels to loops, in one walk over each function."""

"""One module a library. Its `kernels(case)` maps names to a call and a way to read what the call returns."""

"""The runtime library, generated like any kernel. A library is a module here with a `build` function."""

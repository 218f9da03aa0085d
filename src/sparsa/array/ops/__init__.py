"""The public operations. Each describes its result as nodes of `sparsa.graph`."""

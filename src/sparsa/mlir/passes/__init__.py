"""The passes that prepare a written program, and those that `sparsa opt` runs by name."""

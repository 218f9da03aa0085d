"""What `jit` is made of: records the operations of a function, and runs them as few programs."""

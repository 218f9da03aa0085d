"""Binds a lowered module to no runtime: plain allocations, one thread, and its helpers defined beside it."""

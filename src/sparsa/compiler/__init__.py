"""The pipeline and the kernel cache. The compiler is imported only when the cache misses."""

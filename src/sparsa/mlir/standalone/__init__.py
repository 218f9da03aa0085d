"""Object files and headers for callers in C."""

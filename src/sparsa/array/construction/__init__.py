"""Makes arrays: from buffers, from coordinates, from other arrays, and to a pattern."""

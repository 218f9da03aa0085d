"""The IR: xDSL's dialects, what they lack, the `sparse_tensor` dialect, and a builder."""

"""One `linalg.generic`, and the plan for it: what the planner and the emitter agree on."""

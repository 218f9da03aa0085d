"""Runs a graph by the plan that `graph.optimizer` chooses for its operands."""

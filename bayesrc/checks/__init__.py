"""Predictive checks: whether a model plays the task as people did."""

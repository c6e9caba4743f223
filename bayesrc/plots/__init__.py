"""Plots, as functions that take and return matplotlib axes."""

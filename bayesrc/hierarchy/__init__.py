"""Subjects as draws from a population, with formulas on its means."""

"""The registry of public data sets, and the simulated example."""

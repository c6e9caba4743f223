"""Designs to simulate on, for studies that have no data yet."""

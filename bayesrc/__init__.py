"""Bayesian analysis of reward and policy complexity in trial-by-trial choices."""

import lazy_loader

# The names are listed in __init__.pyi and load on first use, so reading a file never imports PyMC.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

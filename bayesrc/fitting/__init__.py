"""Fits as users ask for them: of subjects apart or in a hierarchy, or as a PyMC model."""

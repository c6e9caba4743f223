"""Posteriors, point estimates and marginal likelihoods, one subject at a time."""

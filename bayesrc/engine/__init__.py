"""From a model definition and trials to likelihoods, gradients, graphs and simulations."""

"""Ascent through the predictive-state model, for policies with a filter. It loads JAX."""

"""Feature maps, moments and ridge regression, which both models are built from."""

"""The model of confounded logs: bridge functions (Hong, Qi and Xu)."""

"""Finding a policy within budgets, and the verdict on it."""

PESSIMISM = 1.0
"""The default radius of the confidence region, in standard errors."""

"""Finding a policy within budgets, and the verdict on it."""

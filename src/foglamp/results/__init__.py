"""Totals, intervals, budgets and diagnostics: what any model's measurements become."""

"""Simulators with known answers."""

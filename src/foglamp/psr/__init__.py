"""Predictive states and their operators (Cheng, Chen, Varga and Hu)."""

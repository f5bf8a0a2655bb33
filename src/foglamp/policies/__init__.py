"""What acts: rules that people write, and learned policies. NumPy is all that they need."""

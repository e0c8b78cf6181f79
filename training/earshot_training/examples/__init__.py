"""Training examples for each network. NumPy only, so that workers start fast."""

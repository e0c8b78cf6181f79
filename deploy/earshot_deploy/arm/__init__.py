"""Emulated Arm machines, for the checks and benchmarks that have no Pi."""

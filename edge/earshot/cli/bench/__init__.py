"""Measures whether this device keeps up, with nothing but the edge package."""

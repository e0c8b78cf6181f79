"""Sounds added from ten recordings, beside heads on YAMNet's embedding."""

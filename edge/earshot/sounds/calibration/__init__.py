"""Suppresses the false alarms that a user has taught, within a budget of missed sounds."""

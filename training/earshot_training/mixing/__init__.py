"""Levels, rooms, microphones and made-up sounds."""

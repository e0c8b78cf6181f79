"""Counting men and women."""

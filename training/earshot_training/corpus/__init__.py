"""Labelled recordings, decoded once."""

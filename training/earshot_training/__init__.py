"""Trains the networks and fits the GMMs."""

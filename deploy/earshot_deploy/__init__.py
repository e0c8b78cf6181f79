"""Puts Earshot on a Raspberry Pi: into an image, or onto a running system."""

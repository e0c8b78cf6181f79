"""The sensor and its blueprint against real Home Assistant Core."""

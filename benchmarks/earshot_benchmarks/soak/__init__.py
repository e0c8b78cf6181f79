"""Faults and long runs against the real sensor process and a real Mosquitto."""

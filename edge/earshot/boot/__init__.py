"""Runs on the Pi before the sensor: the config intake and the installer's self-test."""

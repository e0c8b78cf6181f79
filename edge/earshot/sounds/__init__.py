"""Detection of the named sounds: scoring, tracking and calibration."""

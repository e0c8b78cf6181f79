"""The checks of `earshot doctor`, one part of the sensor to a file."""

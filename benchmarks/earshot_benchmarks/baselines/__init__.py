"""YAMNet, the model behind most home-hub sound sensors, as a baseline."""

"""The whole product in one command, with no microphone and no hub."""

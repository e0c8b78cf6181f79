"""The whole path in real time: a virtual microphone, `earshot listen`, Mosquitto, a subscriber."""

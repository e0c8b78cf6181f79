"""MQTT: alerts, state, commands and Home Assistant discovery. docs/mqtt.md is the contract."""

"""The running service: wires sources and pipelines to the store and the hub."""

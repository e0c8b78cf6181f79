"""The configuration file: its schema, its loader and the default paths."""

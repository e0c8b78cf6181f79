"""The measuring rules: seeded test audio, and the scoring of a detector's alerts on it."""

"""Speed and memory, beside YAMNet."""

"""What marking false alarms does to their repeats, and to misses."""

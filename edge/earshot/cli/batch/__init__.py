"""`earshot analyze` over many files: finding them, one job for each, and a process pool."""

"""The model bundle and the code that scores with it."""

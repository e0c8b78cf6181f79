"""The Keras models and their losses."""

"""How well men and women are counted."""

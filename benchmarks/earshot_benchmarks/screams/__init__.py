"""How well screams and the other named sounds are detected."""

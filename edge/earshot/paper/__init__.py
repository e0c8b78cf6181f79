"""The scream paper's method: a Wave-U-Net enhancer and GMMs on its output."""

"""`earshot-image`: Raspberry Pi OS in, Raspberry Pi OS with Earshot out."""

"""From a user's own recordings to a bundle, and how it compares with the shipped one."""

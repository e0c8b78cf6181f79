"""`earshot analyze` beside YAMNet as whole commands, on short, numerous and long inputs."""

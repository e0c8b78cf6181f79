"""From a microphone, a stream, a file or a pipe to blocks of 16 kHz mono."""

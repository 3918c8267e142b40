"""The lane engine. It does no I/O, and is given time and randomness, so it can be simulated."""

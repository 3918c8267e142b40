"""The engine: rows and a message in, changed rows and effects out.

It does no I/O, and takes time and randomness as arguments, so it runs under a simulator as it is.
"""

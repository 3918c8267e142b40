"""Record types, their codecs and the topic definitions."""

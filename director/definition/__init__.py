"""A pipeline's YAML file, from text to a checked graph of stages."""

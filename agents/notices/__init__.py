"""Tells the operator and an endpoint's owner how the endpoint is doing."""

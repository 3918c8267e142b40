"""The service: the engine on the foundation's tables and checkpoint, behind an HTTP API."""

"""Typed routes, problem documents, OpenAPI and forwarding, on the web server of Faust."""

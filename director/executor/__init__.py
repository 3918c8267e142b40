"""The executor: it runs steps on a build machine, and needs only HTTP to the service."""

"""Director conducts CI/CD runs: it decides what runs next, and executors run it."""

# Those need outside programs and minutes. `make test-deploy` runs them.
collect_ignore = ["live"]

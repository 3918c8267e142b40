"""`python -m hooklane.pipeline` is the `hooklane` command."""

from hooklane.pipeline.cli import main

main(prog_name="hooklane")

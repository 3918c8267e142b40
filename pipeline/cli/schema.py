"""`hooklane schema`."""

import click

from hooklane.schemas.event import SCHEMA_TEXT


@click.command()
def schema() -> None:
    """Print the Avro schema of an event."""
    click.echo(SCHEMA_TEXT, nl=False)

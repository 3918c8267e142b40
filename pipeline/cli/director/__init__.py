"""`hooklane director`. This module loads without Director's dependencies, for `hooklane --help`."""

import pkgutil

import click

from hooklane.pipeline.director import require_extra
from hooklane.pipeline.settings import SettingsError

MODULES = {
    "serving": ("serve", "executor", "topics"),
    "trial": ("validate", "run"),
    "remote": (
        "put",
        "start",
        "runs",
        "logs",
        "pause",
        "resume",
        "cancel",
        "retry",
        "skip",
        "rollback",
    ),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in MODULES.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        try:
            require_extra()
        except SettingsError as error:
            raise click.ClickException(str(error)) from None
        for module, names in MODULES.items():
            if cmd_name in names:
                command: click.Command = pkgutil.resolve_name(f"{__name__}.{module}:{cmd_name}")
                return command
        return None


@click.group(cls=Commands)
def director() -> None:
    """Conduct CI/CD runs.

    Start with `hooklane director run FILE`.
    """

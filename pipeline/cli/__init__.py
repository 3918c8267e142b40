"""The `hooklane` command. A subcommand's module is imported only when it is needed."""

import pkgutil

import click

COMMANDS = {
    "deliveries": "hooklane.pipeline.cli.deliveries:deliveries",
    "demo": "hooklane.pipeline.cli.demo:demo",
    "dev": "hooklane.pipeline.cli.serve:dev",
    "director": "hooklane.pipeline.cli.director:director",
    "endpoints": "hooklane.pipeline.cli.endpoints:endpoints",
    "events": "hooklane.pipeline.cli.events:events",
    "kafka": "hooklane.pipeline.cli.serve:kafka",
    "keys": "hooklane.pipeline.cli.keys:keys",
    "listen": "hooklane.pipeline.cli.listen:listen",
    "offsets": "hooklane.pipeline.cli.offsets:offsets",
    "publish": "hooklane.pipeline.cli.publish:publish",
    "rejects": "hooklane.pipeline.cli.rejects:rejects",
    "schema": "hooklane.pipeline.cli.schema:schema",
    "topics": "hooklane.pipeline.cli.topics:topics",
    "worker": "hooklane.pipeline.cli.serve:worker",
}

EXPECTED_ERRORS = {
    "hooklane.pipeline.settings:SettingsError": "{}",
    "hooklane.pipeline.kafka:BrokerError": "{}",
    "hooklane.pipeline.dev:DevError": "{}",
    "hooklane.tables.provision:TopicError": "{}",
    "hooklane.tables.premises:StartError": "{}",
    "hooklane.tables.log:OffsetError": "{}",
    "hooklane.schemas.codec:FormatError": "{}",
    "hooklane.agents.keyring:MissingKey": "{}",
    "aiokafka.errors:KafkaConnectionError": (
        "cannot reach Kafka ({}). Check HOOKLANE_KAFKA_BROKERS and the TLS and SASL settings"
    ),
    "aiokafka.errors:KafkaError": "Kafka failed: {}",
    "builtins:PermissionError": "{}",
    "builtins:NotADirectoryError": "{}",
}
"""Faults of the surroundings, not of Hooklane, which are shown without a traceback."""


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return pkgutil.resolve_name(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            for name, message in EXPECTED_ERRORS.items():
                if isinstance(error, pkgutil.resolve_name(name)):
                    raise click.ClickException(message.format(error)) from error
            raise


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="hooklane")
def main() -> None:
    """Deliver events from Kafka as signed webhooks.

    Start with `hooklane demo`. Settings are HOOKLANE_* environment variables.
    """

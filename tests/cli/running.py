"""Runs commands in this process, which spares each the interpreter's start."""

import asyncio
import json

from click.testing import CliRunner

from hooklane.pipeline.cli import main
from tests.support.deployment import variables


async def run(deployment, *arguments, stdin=None, **settings):
    """Keywords are settings, as for `Deployment`."""
    own = variables(**{"url": deployment.workers[0].url} | settings)
    return await asyncio.to_thread(
        CliRunner().invoke,
        main,
        [str(argument) for argument in arguments],
        stdin,
        deployment.environment | own,
        catch_exceptions=False,
    )


async def succeed(deployment, *arguments, **options):
    result = await run(deployment, *arguments, **options)
    assert result.exit_code == 0, result.output
    return result


async def ask(deployment, *arguments, **options):
    """What the command prints with --json."""
    return json.loads((await succeed(deployment, *arguments, "--json", **options)).stdout)


async def fail(deployment, *arguments, **options):
    """What the command says of its failure."""
    result = await run(deployment, *arguments, **options)
    assert result.exit_code, result.output
    return result.stderr

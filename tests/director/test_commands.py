import json
import os
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from click.testing import CliRunner

from hooklane.pipeline.cli import main
from hooklane.pipeline.director import EXTRA_MODULES
from hooklane.pipeline.director.local import DIRECTOR
from hooklane.pipeline.director.settings import DirectorSettings
from tests.director.site import Executor, commit_all

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "director"


@pytest.fixture
def command(site):
    """Runs `hooklane director …` in this process, against the site."""
    variables = {"HOOKLANE_DIRECTOR_URL": site.admin.url, "HOOKLANE_ADMIN_KEY": site.admin.key}
    return lambda *words: CliRunner().invoke(main, ["director", *map(str, words)], env=variables)


def test_validate_accepts_the_examples_and_names_the_line_of_a_fault(tmp_path):
    (bad := tmp_path / "bad.yaml").write_text("stages:\n  a: {run: x, needs: b}")
    for example in (EXAMPLES / "hello.yaml", EXAMPLES / "shop" / "director.yaml"):
        assert CliRunner().invoke(main, ["director", "validate", str(example)]).exit_code == 0
    refused = CliRunner().invoke(main, ["director", "validate", str(bad)])
    assert (refused.exit_code, "line 2: stage 'a' needs" in refused.output) == (1, True)


def test_a_pipeline_is_put_started_read_and_cancelled_from_a_terminal(command, tmp_path):
    assert command("put", EXAMPLES / "hello.yaml").exit_code == 0
    started = command("start", "hello", "--wait")
    run = started.output.split()[0]
    assert (started.exit_code, started.output.splitlines()[-1]) == (0, f"{run} succeeded")
    assert command("logs", run, "check").output == f"[{run} check#1] Hello from {run}\n"
    assert [r["id"] for r in json.loads(command("runs", "--pipeline=hello", "--json").output)] == [
        run
    ]
    assert "has ended" in command("cancel", run).output
    assert "no such node" in command("logs", run, "nothing").output

    (file := tmp_path / "idle.yaml").write_text("name: idle\npool: empty\nstages: {a: {run: x}}")
    command("put", file)
    idle = command("start", "idle").output.strip()
    assert "fits no known executor" in command("runs", idle).output
    assert command("cancel", idle).output == f"{idle} is cancelled\n"


async def test_an_executor_with_a_wrong_key_says_so_and_ends(site):
    stranger = Executor(site, "stranger", "default", site.admin.url, executor_key="w" * 32)
    stranger.launch()
    assert await stranger.ended() == 1
    stranger.close()
    assert "check HOOKLANE_DIRECTOR_EXECUTOR_KEY" in stranger.log


def test_run_builds_the_repository_that_the_file_stands_in_and_exits_with_the_result(repository):
    folder, _ = repository
    (folder / "ci.yaml").write_text("""
stages:
  clone: {type: git-clone}
  ship: {needs: clone, publish: greeting}
  check: {needs: ship, secrets: WORD, run: 'printf "$WORD \\033[2J"; exit 1'}
resources: {check: {cpu: 512}}
""")
    commit = commit_all(folder)
    environment = os.environ | {"WORD": "sesame", "TTY_COMPATIBLE": "0"}
    done = subprocess.run(
        [*DIRECTOR, "run", "ci.yaml"],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1, done.stderr
    assert "check#1] *** \\x1b[2J" in done.stdout
    assert (folder / f"hooklane-artifacts/published/trial/0-{commit}/greeting").exists()


def test_webhooks_need_nothing_of_director_and_its_commands_say_what_to_install():
    program = f"""
import sys
sys.modules.update(dict.fromkeys(set({EXTRA_MODULES}) - {{"croniter", "psutil"}}))
import hooklane.pipeline.worker
from hooklane.pipeline.cli import main
main(["--help"], standalone_mode=False)
assert not [name for name in sys.modules if name.startswith("hooklane.director")]
main(["director", "validate", "x"])
"""
    done = subprocess.run(
        [sys.executable, "-P", "-c", program], capture_output=True, text=True, check=False
    )
    assert done.stderr.startswith("Error: Director needs defusedxml, fsspec, yaml. Install")


def test_the_reference_lists_every_setting_with_its_default_and_meaning():
    manual = (ROOT / "docs" / "director-reference.md").read_text()
    section = manual.partition("### Settings")[2].partition("\n#")[0]
    assert {line for line in section.splitlines() if re.match(r"\| `[A-Z_]+` ", line)} == {
        f"| `{field.name.upper()}` | {default and f'`{default}`'} | {field.metadata['about']} |"
        for field in fields(DirectorSettings)
        if field.name in DirectorSettings.__annotations__
        for default in [field.metadata["default"]]
    }

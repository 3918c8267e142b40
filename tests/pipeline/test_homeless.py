"""Containers often run as a user with no HOME and no entry in the password file."""

import subprocess
import sys

import pytest

SCRIPT = """
import pwd
pwd.getpwuid = {}.__getitem__
from hooklane.pipeline.cli import main
main()
"""


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("worker", "HOOKLANE_KAFKA_BROKERS is required"),
        ("rejects", "HOOKLANE_KAFKA_BROKERS is required"),
        ("dev", "give --data-dir"),
    ],
)
def test_a_command_says_what_it_lacks(command, complaint):
    arguments = [sys.executable, "-c", SCRIPT, command]
    done = subprocess.run(arguments, env={}, capture_output=True, text=True, check=False)
    assert done.stderr.startswith("Error: ")
    assert complaint in done.stderr

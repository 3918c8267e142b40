import re
import subprocess
import sys


def test_the_demo_shows_verified_deliveries_retries_and_isolation():
    command = [sys.executable, "-m", "hooklane.pipeline", "demo"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert len(re.findall(r"healthy .* verified and delivered on attempt 1", output)) == 6
    assert len(re.findall(r"flaky .* verified and delivered on attempt 2", output)) == 6
    assert re.search(r"hanging +\d+ +0 of 6", output)

"""Child processes that cannot outlive their parent."""

import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

# The shell leaves a watcher behind and becomes the command. The watcher's pipe closes however the
# parent ends, `kill -9` included, and it then kills the process group that the two share.
TETHER = 'exec 3<&0; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


class Child:
    """A command in a session of its own, so that Ctrl-C lets the parent stop things in order."""

    def __init__(
        self,
        command: Sequence[str],
        output: IO[bytes] | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", TETHER, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,
        )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def exit_code(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    def stop(self, patience_seconds: float = 30) -> None:
        """Ask it to end, and kill it if it does not."""
        try:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(patience_seconds)
        finally:
            self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.communicate()

"""Files of plain `KEY=value` lines, which hold keys and so are private to their owner."""

import tempfile
from collections.abc import Mapping
from pathlib import Path


def read_env(path: Path) -> dict[str, str]:
    lines = (line.partition("=") for line in path.read_text("utf-8-sig").splitlines())
    return {name.strip(): value.strip() for name, equals, value in lines if equals}


def write_env(path: Path, variables: Mapping[str, str]) -> None:
    """Replace the file in one step, so that no reader sees half of it."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.writelines(f"{name}={value}\n" for name, value in variables.items())
    Path(draft.name).replace(path)

"""Director's settings and processes. Its own dependencies are imported only when it is used."""

from importlib.util import find_spec

from hooklane.pipeline.settings import SettingsError

EXTRA_MODULES = ("croniter", "defusedxml", "fsspec", "psutil", "yaml")


def require_extra() -> None:
    if lacking := [name for name in EXTRA_MODULES if not find_spec(name)]:
        raise SettingsError(
            f"Director needs {', '.join(lacking)}. Install Hooklane with its `director` extra: "
            "in its folder, run pip install '.[director]'"
        )

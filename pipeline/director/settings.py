"""Director's settings, on top of those that it shares with the webhook service."""

from dataclasses import dataclass
from pathlib import Path

from hooklane.pipeline import forms
from hooklane.pipeline.forms import DURATION, HTTP_URL, SIZE, TEXT
from hooklane.pipeline.settings import Settings, command_variables, parse_as, setting


@dataclass(frozen=True)
class DirectorSettings(Settings):
    port: int = setting(forms.PORT, "8081", "The port that Director's API listens on.")
    data_dir: Path = setting(forms.FOLDER, "director-data", "The service's disposable tables.")
    director_url: str | None = setting(
        HTTP_URL, "", "The service, as executors and commands reach it."
    )
    director_executor_key: tuple[str, ...] = setting(
        forms.API_KEYS,
        "",
        "Executors sign with the first, and the service takes all. The admin key serves too.",
        secret=True,
    )
    director_artifacts: str = setting(
        TEXT, "hooklane-artifacts", "A lasting folder, or `s3://bucket/path`, for all instances."
    )
    director_partitions: int = setting(
        forms.whole(1, 10_000), "4", "Partitions that pools spread over. Fixed for good."
    )
    director_suspect_after: float = setting(
        DURATION, "30s", "Silence that makes a node suspect. Executors beat six times as often."
    )
    director_retention: float = setting(
        DURATION, "30d", "How long runs, triggers, logs and artifacts are kept."
    )
    director_max_artifact_bytes: int = setting(SIZE, "4GiB", "The artifacts of one attempt.")


def client_settings(*required: str) -> DirectorSettings:
    """If the environment names no service, that of `hooklane dev --director` is meant."""
    variables = command_variables("DIRECTOR_URL")
    return parse_as(DirectorSettings, variables, "DIRECTOR_URL", *required)

"""Every setting, read from the `HOOKLANE_` environment variables and checked at start."""

import os
import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Any, TypeVar

from platformdirs import user_data_path

from hooklane.agents.egress import EgressConfig
from hooklane.agents.lanes.policy import Policy
from hooklane.pipeline import forms
from hooklane.pipeline.envfile import read_env
from hooklane.pipeline.forms import COUNT, DURATION, FILE, FLAG, HTTP_URL, RATE, SIZE, TEXT, Form
from hooklane.pipeline.ports import LOOPBACK
from hooklane.schemas.topics import Topics
from hooklane.tables.connection import Connection

PREFIX = "HOOKLANE_"
WILDCARDS = {"0.0.0.0", "::"}  # noqa: S104


class SettingsError(Exception):
    """Names the variable and what it accepts, but never its value, which may be a secret."""


def setting(form: Form, default: str, about: str, *, secret: bool = False) -> Any:
    """Declare a setting. Its default is written as a user would write it, and "" is unset."""
    metadata = {"form": form, "default": default, "about": about}
    value = form.parse(default) if default else form.unset
    return field(default=value, repr=not secret, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """Durations are in seconds. An unset list is empty; any other unset value is None."""

    kafka_brokers: tuple[str, ...] = setting(forms.BROKERS, "", "Kafka's brokers. Required.")
    kafka_tls: bool | None = setting(
        FLAG, "", "TLS to Kafka. On by itself with SASL, a CA file or a certificate."
    )
    kafka_ca_file: Path | None = setting(FILE, "", "PEM authorities that sign the brokers.")
    kafka_cert_file: Path | None = setting(FILE, "", "PEM client certificate, for mTLS.")
    kafka_key_file: Path | None = setting(FILE, "", "Its key, if that is in a file of its own.")
    kafka_key_password: str | None = setting(TEXT, "", "That key's password.", secret=True)
    kafka_sasl_mechanism: str | None = setting(
        forms.choice("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"), "", "Turns SASL on."
    )
    kafka_sasl_username: str | None = setting(TEXT, "", "The SASL user.")
    kafka_sasl_password: str | None = setting(TEXT, "", "The SASL password.", secret=True)

    topic_prefix: str = setting(forms.NAME, "hooklane", "Starts every topic's name.")
    partitions: int = setting(
        forms.whole(1, 10_000), "24", "Lane partitions, and so the most workers. Fixed for good."
    )
    replication_factor: int = setting(forms.whole(1, 100), "3", "Copies of each partition.")
    create_topics: bool = setting(FLAG, "true", "Whether workers create missing topics.")
    standby_replicas: int = setting(
        forms.whole(0, 100), "1", "Other workers that keep a warm copy of each partition's tables."
    )
    session_timeout: float = setting(DURATION, "8s", "Silence after which a worker is replaced.")

    data_dir: Path = setting(forms.FOLDER, "hooklane-data", "The worker's disposable tables.")
    host: str = setting(forms.HOST, LOOPBACK, "The address that the API listens on.")
    port: int = setting(forms.PORT, "8080", "The port that the API listens on.")
    advertised_url: str = setting(
        HTTP_URL, "", "How other workers reach this one. Follows `HOST` and `PORT` unless set."
    )
    public_url: str = setting(
        HTTP_URL, "", "How customers reach the API. `ADVERTISED_URL` unless set."
    )
    url: str = setting(HTTP_URL, "", "The API that commands call. `PUBLIC_URL` unless set.")
    portal_origins: tuple[str, ...] = setting(
        forms.ORIGINS, "", "Origins that may show the portal in a frame."
    )
    log_level: str = setting(
        forms.choice("DEBUG", "INFO", "WARNING", "ERROR"), "INFO", "The least level logged."
    )

    admin_key: tuple[str, ...] = setting(
        forms.API_KEYS, "", "Keys that may do anything. Required.", secret=True
    )
    publish_key: tuple[str, ...] = setting(
        forms.API_KEYS, "", "Keys that may only publish.", secret=True
    )
    master_key: tuple[bytes, ...] = setting(
        forms.MASTER_KEYS, "", "The first encrypts secrets and all decrypt. Required.", secret=True
    )

    allow_networks: tuple[IPv4Network | IPv6Network, ...] = setting(
        forms.NETWORKS, "", "Private blocks that endpoints may lie in, with plain `http` too."
    )
    dns_servers: tuple[str, ...] = setting(
        forms.DNS_SERVERS, "", "Resolvers for endpoints' names, in place of the system's."
    )
    egress_proxy: str | None = setting(
        forms.url("http"), "", "A proxy that tunnels every attempt.", secret=True
    )
    ca_file: Path | None = setting(FILE, "", "PEM authorities that sign endpoints.")
    request_timeout: float = setting(DURATION, "10s", "The limit for a whole attempt.")
    connect_timeout: float = setting(DURATION, "3s", "The limit for connecting.")
    header_prefixes: tuple[str, ...] = setting(
        forms.HEADER_PREFIXES, "webhook", "Names the signature headers; `webhook,svix` sends both."
    )
    user_agent: str = setting(forms.HEADER_VALUE, "Hooklane", "Sent with every attempt.")

    retry_schedule: tuple[float, ...] = setting(
        forms.listed(DURATION), "1m,5m,30m,2h,5h", "Waits between attempts, ±20%. The last repeats."
    )
    retry_window: float = setting(DURATION, "3d", "A delivery is dead after this long.")
    client_error_attempts: int = setting(COUNT, "3", "Attempts for a delivery that gets a 4xx.")
    breaker_threshold: int = setting(COUNT, "20", "Failures in a row that open a breaker.")
    breaker_cooldown: float = setting(DURATION, "1m", "The wait between probes.")
    drain_rate: float = setting(RATE, "200", "Deliveries a second that a drain ramps up to.")
    notify_after: float = setting(DURATION, "1h", "Failure for this long sends a notice.")
    disable_after: float = setting(DURATION, "5d", "Failure for this long disables an endpoint.")
    retention: float = setting(DURATION, "30d", "History and replay, after the retry window.")
    sample_successes_after: float | None = setting(
        DURATION, "", "Past this age, attempts are kept for all failures and 1% of successes."
    )

    max_endpoints: int = setting(COUNT, "100", "Endpoints a customer.")
    max_concurrency: int = setting(COUNT, "1000", "The most that an endpoint may ask for.")
    max_body_bytes: int = setting(SIZE, "16MiB", "The largest request that the API reads.")
    api_rate_limit: float = setting(RATE, "500", "Calls a second, for a customer on a worker.")
    customer_slots: int = setting(COUNT, "200", "Requests in flight for a customer's slow lanes.")
    worker_slots: int = setting(COUNT, "2000", "Requests in flight for a worker's slow lanes.")
    lane_bytes: int = setting(
        SIZE, "1GiB", "Payloads stored for a lane. Past it, rows keep only the event's position."
    )

    schema_registry_url: str | None = setting(
        HTTP_URL, "", "For the Confluent framing. `user:password@` is Basic auth.", secret=True
    )
    schema_registry_ca_file: Path | None = setting(FILE, "", "PEM authorities that sign it.")
    smtp_url: str | None = setting(
        forms.url("smtp", "smtps"), "", "The server that mails notices.", secret=True
    )
    smtp_ca_file: Path | None = setting(FILE, "", "PEM authorities that sign that server.")
    mail_from: str = setting(forms.MAIL_ADDRESS, "hooklane@localhost", "The sender of notices.")

    def __post_init__(self) -> None:
        host = socket.gethostname() if self.host in WILDCARDS else self.host
        url = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
        for name in ("advertised_url", "public_url", "url"):  # Each defaults to the one before.
            url = getattr(self, name) or url
            object.__setattr__(self, name, url)

    @property
    def connection(self) -> Connection:
        """The `KAFKA_` settings."""
        return Connection(**{f.name: getattr(self, f"kafka_{f.name}") for f in fields(Connection)})

    @property
    def policy(self) -> Policy:
        return Policy(**{f.name: getattr(self, f.name) for f in fields(Policy)})

    @property
    def egress(self) -> EgressConfig:
        return EgressConfig(
            self.request_timeout,
            self.connect_timeout,
            self.user_agent,
            self.allow_networks,
            self.ca_file,
            self.egress_proxy,
            self.dns_servers,
        )

    @property
    def topics(self) -> Topics:
        return Topics(self.topic_prefix, self.partitions, self.retry_window + self.retention)


S = TypeVar("S", bound=Settings)

WORKER_NEEDS = ("KAFKA_BROKERS", "ADMIN_KEY", "MASTER_KEY")

_COMPANIONS = (
    ("KAFKA_SASL_MECHANISM", "KAFKA_SASL_USERNAME"),
    ("KAFKA_SASL_USERNAME", "KAFKA_SASL_PASSWORD"),
    ("KAFKA_SASL_PASSWORD", "KAFKA_SASL_MECHANISM"),
    ("KAFKA_KEY_FILE", "KAFKA_CERT_FILE"),
    ("KAFKA_KEY_PASSWORD", "KAFKA_CERT_FILE"),
)


def dev_dir() -> Path:
    """Where `hooklane dev` keeps its data unless told."""
    try:
        return user_data_path("hooklane") / "dev"
    except RuntimeError:
        raise SettingsError("this user has no home folder: set HOME, or give --data-dir") from None


def given(environment: Mapping[str, str]) -> dict[str, str]:
    """Hooklane's variables that have a value."""
    return {k: v.strip() for k, v in environment.items() if k.startswith(PREFIX) and v.strip()}


def load_settings(*required: str) -> Settings:
    """A command's settings. If the environment names no deployment, `hooklane dev`'s is meant."""
    return parse_settings(command_variables("KAFKA_BROKERS", "URL"), *required)


def command_variables(*addresses: str) -> dict[str, str]:
    """The environment's, on top of `hooklane dev`'s unless it sets one of these addresses."""
    variables = given(os.environ)
    if not variables.keys() & {PREFIX + name for name in addresses}:
        with suppress(SettingsError, FileNotFoundError):
            return read_env(dev_dir() / "env") | without_kafka(variables)
    return variables


def without_kafka(variables: Mapping[str, str]) -> dict[str, str]:
    """Embedded Kafka has no use for another cluster's credentials."""
    return {k: v for k, v in variables.items() if not k.startswith(f"{PREFIX}KAFKA_")}


def parse_settings(environment: Mapping[str, str], *required: str) -> Settings:
    """The settings in `environment` alone. `required` holds names such as "KAFKA_BROKERS"."""
    return parse_as(Settings, environment, *required)


def parse_as(kind: type[S], environment: Mapping[str, str], *required: str) -> S:
    variables = given(environment)
    values: dict[str, Any] = {}
    problems = []
    for declared in fields(kind):
        name, form = declared.name.upper(), declared.metadata["form"]
        if text := variables.get(PREFIX + name):
            try:
                values[declared.name] = form.parse(text)
            except ValueError:
                problems.append(f"{PREFIX}{name} must be {form.accepted}")
        elif name in required:
            problems.append(f"{PREFIX}{name} is required: {form.accepted}")
    settings = kind(**values)
    if problems := problems or [*_conflicts(settings), *_unusable_certificates(settings)]:
        raise SettingsError("\n".join(problems))
    return settings


def _conflicts(settings: Settings) -> Iterator[str]:
    for name, companion in _COMPANIONS:
        if getattr(settings, name.lower()) and not getattr(settings, companion.lower()):
            yield f"{PREFIX}{name} needs {PREFIX}{companion} too"
    if settings.kafka_tls is False and (settings.kafka_ca_file or settings.kafka_cert_file):
        yield f"{PREFIX}KAFKA_TLS cannot be false with a CA file or a certificate for Kafka"
    if set(settings.admin_key) & set(settings.publish_key):
        yield f"{PREFIX}PUBLISH_KEY must differ from {PREFIX}ADMIN_KEY"


def _unusable_certificates(settings: Settings) -> Iterator[str]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for name in ("KAFKA_CA_FILE", "CA_FILE", "SCHEMA_REGISTRY_CA_FILE", "SMTP_CA_FILE"):
        if path := getattr(settings, name.lower()):
            try:
                context.load_verify_locations(path)
            except ssl.SSLError:
                yield f"{PREFIX}{name} must hold certificates in PEM form"
    try:
        settings.connection.present_certificate(context)
    except ssl.SSLError:
        yield (
            f"{PREFIX}KAFKA_CERT_FILE must hold a PEM certificate whose key is in the same file or "
            f"in {PREFIX}KAFKA_KEY_FILE, and opens with {PREFIX}KAFKA_KEY_PASSWORD if encrypted"
        )

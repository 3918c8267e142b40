"""The operator's settings for sending."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hooklane.agents.egress.addresses import Network


@dataclass(frozen=True)
class EgressConfig:
    request_timeout_seconds: float
    connect_timeout_seconds: float
    user_agent: str
    allow_networks: Sequence[Network] = ()
    ca_file: str | Path | None = None
    """Trusted beside the system's roots."""
    proxy_url: str | None = field(default=None, repr=False)
    """`http://[user:password@]host:port`"""
    dns_servers: Sequence[str] = ()
    """Each `address` or `address:port`; the system's when empty."""

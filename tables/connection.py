"""How to reach Kafka."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Connection:
    brokers: tuple[str, ...]
    tls: bool | None = None
    """None turns TLS on as soon as there is a certificate or a password."""
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    key_password: str | None = field(default=None, repr=False)
    sasl_mechanism: str | None = None
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)

    @property
    def uses_tls(self) -> bool:
        if self.tls is None:
            return bool(self.sasl_mechanism or self.ca_file or self.cert_file)
        return self.tls

    def options(self) -> dict[str, Any]:
        """Keyword arguments for any of aiokafka's clients."""
        protocol = "SSL" if self.uses_tls else "PLAINTEXT"
        options: dict[str, Any] = {
            "bootstrap_servers": list(self.brokers),
            "security_protocol": f"SASL_{protocol}" if self.sasl_mechanism else protocol,
        }
        if self.uses_tls:
            options["ssl_context"] = context = ssl.create_default_context(cafile=self.ca_file)
            self.present_certificate(context)
        if self.sasl_mechanism:
            options["sasl_mechanism"] = self.sasl_mechanism
            options["sasl_plain_username"] = self.sasl_username
            options["sasl_plain_password"] = self.sasl_password
        return options

    def present_certificate(self, context: ssl.SSLContext) -> None:
        if self.cert_file:
            # With no password at all, OpenSSL would ask the terminal for one.
            context.load_cert_chain(self.cert_file, self.key_file, self.key_password or "")

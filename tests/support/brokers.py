"""A broker with every kind of security that Hooklane speaks, and a client to look into one."""

from contextlib import asynccontextmanager

import trustme
from aiokafka.admin import AIOKafkaAdminClient
from cryptography.hazmat.primitives import serialization

from hooklane.pipeline.kafka import Broker, run_tool
from hooklane.pipeline.ports import LOOPBACK, free_port

PASSWORD = "correct-horse"
LISTENERS = {"tls": "SSL", "mtls": "SSL", "sasl": "SASL_SSL", "bare_sasl": "SASL_PLAINTEXT"}
LOGIN = "org.apache.kafka.common.security"


@asynccontextmanager
async def admin_client(connection):
    client = AIOKafkaAdminClient(**connection.options())
    try:
        await client.start()
        yield client
    finally:
        await client.close()


class SecuredBroker(Broker):
    """`address` is a plain listener that may do anything, for setting up.

    On the others, the user `admin` and the client certificate may do anything, and the users
    `hooklane` and `producer` only what ACLs allow. All have PLAIN, and `admin` has SCRAM too.
    """

    def __init__(self, folder):
        authority = trustme.CA()
        self.ca_file = folder / "ca.pem"
        self.cert_file = folder / "client.pem"
        self.key_file = folder / "client.key"
        authority.cert_pem.write_to_path(self.ca_file)
        client = authority.issue_cert("client.test")
        client.cert_chain_pems[0].write_to_path(self.cert_file)
        self.key_file.write_bytes(
            _pkcs8(client, serialization.BestAvailableEncryption(PASSWORD.encode()))
        )
        server = authority.issue_cert(LOOPBACK)
        keystore = folder / "server.pem"
        keystore.write_bytes(
            _pkcs8(server, serialization.NoEncryption()) + server.cert_chain_pems[0].bytes()
        )
        self.ports = {name: free_port() for name in LISTENERS}
        users = " ".join(f'user_{user}="{PASSWORD}"' for user in ("admin", "hooklane", "producer"))
        properties = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca_file,
            "ssl.principal.mapping.rules": "RULE:^.*$/admin/",
            "listener.name.mtls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:admin",
        } | {
            f"listener.name.{listener}.{mechanism}.sasl.jaas.config": module
            for listener in ("sasl", "bare_sasl")
            for mechanism, module in {
                "plain": f"{LOGIN}.plain.PlainLoginModule required {users};",
                "scram-sha-256": f"{LOGIN}.scram.ScramLoginModule required;",
                "scram-sha-512": f"{LOGIN}.scram.ScramLoginModule required;",
            }.items()
        }
        listeners = {name.upper(): (self.ports[name], kind) for name, kind in LISTENERS.items()}
        super().__init__(folder / "kafka", properties=properties, listeners=listeners)

    def __enter__(self):
        super().__enter__()
        for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
            run_tool(
                "kafka.admin.ConfigCommand",
                *("--bootstrap-server", self.address, "--alter", "--user", "admin"),
                *("--add-config", f"{mechanism}=[password={PASSWORD}]"),
            )
        return self

    def environment(self, listener, mechanism="PLAIN", user="admin"):
        """The settings that reach one of `LISTENERS`."""
        trust = {"CA_FILE": self.ca_file}
        login = {"SASL_MECHANISM": mechanism, "SASL_USERNAME": user, "SASL_PASSWORD": PASSWORD}
        identity = {
            "CERT_FILE": self.cert_file,
            "KEY_FILE": self.key_file,
            "KEY_PASSWORD": PASSWORD,
        }
        values = {
            "tls": trust,
            "mtls": trust | identity,
            "sasl": trust | login,
            "bare_sasl": login | {"TLS": "false"},
        }[listener] | {"BROKERS": f"{LOOPBACK}:{self.ports[listener]}"}
        return {f"HOOKLANE_KAFKA_{name}": str(value) for name, value in values.items()}


def _pkcs8(certificate, encryption):
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
    )

"""How embedded Kafka fails."""


class BrokerError(Exception):
    """Embedded Kafka could not be fetched or run."""

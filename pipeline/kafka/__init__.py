"""Real Apache Kafka on loopback, for development, the demo and the tests."""

from hooklane.pipeline.kafka.broker import Broker, Cluster
from hooklane.pipeline.kafka.errors import BrokerError
from hooklane.pipeline.kafka.java import run_tool

__all__ = ["Broker", "BrokerError", "Cluster", "run_tool"]

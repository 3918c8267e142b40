"""Sending: guarded, bounded HTTP POSTs to customers' endpoints."""

from hooklane.agents.egress.answer import Answer
from hooklane.agents.egress.client import Egress
from hooklane.agents.egress.config import EgressConfig
from hooklane.agents.egress.target import Target

__all__ = ["Answer", "Egress", "EgressConfig", "Target"]

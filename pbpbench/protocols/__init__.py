"""The experiments: each one's runs, how a run is scored, and its tables and claims."""

from pbpbench.protocols.base import Protocol
from pbpbench.protocols.early_stopping import EarlyStopping

__all__ = ["PAPER_PROTOCOLS", "PROTOCOLS", "Protocol"]

PROTOCOLS: dict[str, Protocol] = {protocol.name: protocol for protocol in (EarlyStopping(),)}
PAPER_PROTOCOLS = tuple(name for name, protocol in PROTOCOLS.items() if protocol.paper)

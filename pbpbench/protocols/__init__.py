"""The experiments: each one's runs, how a run is scored, and its tables and claims."""

from pbpbench.protocols.alpha_delve import AlphaDelve
from pbpbench.protocols.alpha_sine import AlphaSine
from pbpbench.protocols.alpha_surface import AlphaSurface
from pbpbench.protocols.base import Protocol
from pbpbench.protocols.classification import Classification
from pbpbench.protocols.combined import Combined
from pbpbench.protocols.early_stopping import EarlyStopping
from pbpbench.protocols.leaderboard import Leaderboard
from pbpbench.protocols.mini_batch import MiniBatch

__all__ = ["PAPER_PROTOCOLS", "PROTOCOLS", "Protocol"]

PROTOCOLS: dict[str, Protocol] = {
    protocol.name: protocol
    for protocol in (
        EarlyStopping(),
        MiniBatch(),
        Combined(),
        Classification(),
        AlphaSine(),
        AlphaSurface(),
        AlphaDelve(),
        Leaderboard(),
    )
}
PAPER_PROTOCOLS = tuple(name for name, protocol in PROTOCOLS.items() if protocol.paper)

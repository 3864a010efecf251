"""Poland, "On the Robustness of Update Strategies for the Bayesian Hyperparameter α"."""

from pbpbench.protocols.poland.claims import DELVE_CLAIMS, SINE_CLAIMS, SURFACE_CLAIMS
from pbpbench.protocols.poland.discussion import DISCUSSION
from pbpbench.protocols.poland.runs import AlphaDelve, AlphaSine, AlphaSurface
from pbpbench.protocols.poland.tables import delve_tables, sine_tables, surface_tables
from pbpbench.report.presentation import Presentation

_FIGURES = f"{__name__}.figures"
PRESENTATIONS = (
    Presentation(
        AlphaSine(),
        sine_tables,
        f"{_FIGURES}:SINE",
        SINE_CLAIMS,
        table_stems=("alpha-collapse",),
        discussion=DISCUSSION,
    ),
    Presentation(AlphaSurface(), surface_tables, f"{_FIGURES}:SURFACE", SURFACE_CLAIMS),
    Presentation(AlphaDelve(), delve_tables, f"{_FIGURES}:DELVE", DELVE_CLAIMS),
)

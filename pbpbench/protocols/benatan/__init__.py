"""Benatan and Pyzer-Knapp, "Practical Considerations for Probabilistic Backpropagation"."""

from pbpbench.protocols.benatan import speed_claims, stopping_claims, table1, table2
from pbpbench.protocols.benatan.classification import Classification
from pbpbench.protocols.benatan.discussion import DISCUSSION
from pbpbench.protocols.benatan.gamma_bounds import GAMMA_CLAIMS
from pbpbench.protocols.benatan.speed import Combined, MiniBatch
from pbpbench.protocols.benatan.stopping import EarlyStopping, Readings
from pbpbench.report.presentation import Presentation

_FIGURES = f"{__name__}.figures"
PRESENTATIONS = (
    Presentation(
        EarlyStopping(),
        stopping_claims.stopping_tables,
        f"{_FIGURES}:EARLY_STOPPING",
        [*stopping_claims.STOPPING_CLAIMS, *GAMMA_CLAIMS],
        [table1.TABLE_1],
        table_stems=("table1", "gamma-bounds"),
        discussion=DISCUSSION,
    ),
    Presentation(
        Readings(),
        lambda results: [stopping_claims.readings_table(results)],
        f"{_FIGURES}:READINGS_TRIED",
    ),
    Presentation(
        MiniBatch(), speed_claims.batch_tables, f"{_FIGURES}:MINI_BATCH", speed_claims.BATCH_CLAIMS
    ),
    Presentation(
        Combined(),
        lambda results: [speed_claims.combined_table(results)],
        f"{_FIGURES}:COMBINED",
        speed_claims.COMBINED_CLAIMS,
    ),
    Presentation(
        Classification(),
        table2.classification_tables,
        f"{_FIGURES}:CLASSIFICATION",
        table2.CLAIMS,
        [table2.TABLE_2],
        table_stems=("table2",),
    ),
)

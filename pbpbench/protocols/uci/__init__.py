"""The UCI regression benchmark of the literature on uncertainty, and two more tests on its sets."""

from functools import partial

from pbpbench.protocols.uci.active_learning import ActiveLearning
from pbpbench.protocols.uci.leaderboard import Gap, Leaderboard
from pbpbench.protocols.uci.published import published_methods
from pbpbench.protocols.uci.tables import final_errors, gap_tables, leaderboard_tables
from pbpbench.report.presentation import Presentation

_FIGURES = f"{__name__}.figures"
_shown = partial(Presentation, short_captions=True)
PRESENTATIONS = (
    _shown(
        Leaderboard(), leaderboard_tables, f"{_FIGURES}:LEADERBOARD", published=published_methods
    ),
    _shown(Gap(), gap_tables, f"{_FIGURES}:GAP", published=published_methods),
    _shown(ActiveLearning(), lambda each: [final_errors(each)], f"{_FIGURES}:ACTIVE_LEARNING"),
)

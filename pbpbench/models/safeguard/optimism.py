"""What every model allows for, when it sizes its error bars on held-out rows."""

LEAST_NOISE_SHARE = 0.2
"""Few rows cannot tell noise from a net's own error, so this share of both counts as noise."""
_OPTIMISM_GROUPS = 8


def optimism(groups: float) -> float:
    """The factor on a variance that was measured on so many held-out groups.

    Those groups also chose the model, and the least of several errors is too small, and is itself
    uncertain. This keeps 95% intervals near their level on small tables.
    """
    return 1 + _OPTIMISM_GROUPS / groups

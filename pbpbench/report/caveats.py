"""What a reader must know before taking a table or figure for the full experiment."""

from pbpbench.protocols import PROTOCOLS
from pbpbench.protocols.claims import listed
from pbpbench.runner.results import Results


def stamp(results: Results) -> str:
    """Why these are not the protocol's full results, in a line; empty if they are."""
    reasons = []
    if results.quick:
        reasons.append("Quick run: a check of the software, not a result.")
    if results.overrides:
        changes = ", ".join(f"{key}={value}" for key, value in results.overrides.items())
        usual = "paper's" if PROTOCOLS[results.protocol].paper else "standard"
        reasons.append(f"Not the {usual} settings: {changes}.")
    done, planned = results.summary[["runs", "planned"]].sum()
    if done < planned:
        reasons.append(f"Partial: {done} of {planned} runs.")
    return " ".join(reasons)


def caveats(results: Results) -> str:
    """The stamp, and the data sets that could not be had."""
    missing = (
        f"Not run, as the data could not be had: {listed(results.missing)}."
        if results.missing
        else ""
    )
    return f"{stamp(results)} {missing}".strip()

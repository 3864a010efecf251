"""What a reader must know before taking results for those of the full experiment."""

from pbpbench.protocols import PROTOCOLS
from pbpbench.protocols.claims import listed
from pbpbench.runner.results import Results


def stamp(results: Results) -> str:
    """Why the numbers are not the protocol's own, in a line; empty if they are."""
    protocol = PROTOCOLS[results.protocol]
    reasons = []
    if results.quick:
        reasons.append("Quick run: a check of the software, not a result.")
    if results.overrides:
        changes = ", ".join(f"{key}={value}" for key, value in results.overrides.items())
        usual = "paper's" if protocol.paper else "standard"
        reasons.append(f"Not the {usual} settings: {changes}.")
    done, planned = results.summary[["runs", "planned"]].sum()
    if done < planned:
        reasons.append(f"Partial: {done} of {planned} runs.")
    elif not results.quick and (short := _short_of_repeats(results)):
        reasons.append("Partial: {} of the usual {} repeats.".format(*min(short)))
    return " ".join(reasons)


def _short_of_repeats(results: Results) -> list[tuple[int, int]]:
    """The repeats run and the usual number, wherever `--repeats` asked for fewer."""
    protocol = PROTOCOLS[results.protocol]
    return [
        (count, protocol.usual_repeats(dataset))
        for dataset, count in results.summary[["dataset", "runs"]].itertuples(index=False)
        if protocol.is_paper_data(results, dataset) and count < protocol.usual_repeats(dataset)
    ]


def caveats(results: Results) -> str:
    """The stamp, and the data sets that could not be had."""
    if not results.missing:
        return stamp(results)
    missing = f"Not run, as the data could not be had: {listed(results.missing)}."
    return f"{stamp(results)} {missing}".strip()


def gaps(results: Results) -> list[str]:
    """All that separates these results from a full run of the protocol, a sentence each."""
    protocol, runs = PROTOCOLS[results.protocol], results.runs
    notes = [stamp(results)] if stamp(results) else []
    notes += [
        f"{name} could not be had: {why.rstrip('.')}." for name, why in results.missing.items()
    ]
    ran = [name for name in runs["dataset"].unique() if protocol.is_paper_data(results, name)]
    if absent := [s for s in protocol.full.datasets if s not in ran and s not in results.missing]:
        notes.append(f"Data sets left out: {listed(absent)}.")
    if absent := [name for name in protocol.full.methods if name not in set(runs["method"])]:
        notes.append(f"Methods left out: {listed(absent)}.")
    return notes

"""What a reader must know before taking results for those of the full protocol."""

from collections.abc import Collection

from pbpbench import __version__
from pbpbench.report.claims import listed
from pbpbench.runner.store.results import Results

_LONGEST_LIST = 40
"""Characters. More names would not leave a caption within two lines."""


def stamp(results: Results) -> str:
    """Why the numbers are not the protocol's own, in a line; empty if they are."""
    manifest = results.manifest
    reasons = []
    if stale := [pair for pair, cause in results.stale.items() if cause == "source"]:
        releases = {manifest.series[pair].release for pair in stale}
        is_known = len(releases) == 1 and releases.isdisjoint({"", __version__})
        maker = f"release {releases.pop().removesuffix('.0')}" if is_known else "other code"
        reasons.append(f"Stale: {maker} made {_runs_of(stale, results)}.")
    if manifest.quick:
        reasons.append("Quick run: a check of the software, not a result.")
    if manifest.overrides:
        changes = ", ".join(f"{key}={value}" for key, value in manifest.overrides.items())
        usual = "paper's" if results.protocol.paper else "standard"
        reasons.append(f"Not the {usual} settings: {changes}.")
    done, planned = results.summary[["runs", "planned"]].sum()
    if done < planned:
        reasons.append(f"Partial: {done} of {planned} runs.")
    elif not manifest.quick and (short := _short_of_repeats(results)):
        which = "" if len(short) == len(results.summary) else f", in {_runs_of(short, results)}"
        reasons.append("Partial: {} of the usual {} repeats{}.".format(*min(short.values()), which))
    return " ".join(reasons)


def _short_of_repeats(results: Results) -> dict[tuple[str, str], tuple[int, int]]:
    """The repeats run and the usual number, wherever `--repeats` asked for fewer."""
    usual = {
        name: results.protocol.usual_repeats(info)
        for name, info in results.datasets.items()
        if results.is_paper_data(name)
    }
    counts = results.summary[["dataset", "method", "runs"]].itertuples(index=False)
    return {(name, m): (runs, usual[name]) for name, m, runs in counts if runs < usual.get(name, 0)}


def _runs_of(pairs: Collection[tuple[str, str]], results: Results) -> str:
    if len(pairs) == results.summary["runs"].astype(bool).sum():
        return "these runs"
    datasets: dict[str, list[str]] = {}
    for dataset, method in pairs:
        datasets.setdefault(method, []).append(dataset)
    methods: dict[str, list[str]] = {}
    for method, names in datasets.items():
        everywhere = len(names) == len(results.datasets)
        methods.setdefault("" if everywhere else f" on {listed(names)}", []).append(method)
    return "the runs of " + "; of ".join(listed(names) + where for where, names in methods.items())


def _timers(results: Results) -> list[str]:
    """The processors and releases behind a timed protocol's times, which may outlive that code."""
    protocol = results.protocol
    timed = [name for name, method in protocol.methods.items() if protocol.timed and method.timed]
    makers = (
        f"{place['cpu']} by release {place['libraries']['pbpbench'].removesuffix('.0')}"
        for (dataset, method), series in results.manifest.series.items()
        if dataset in results.datasets and method in timed
        for place in series.environments
    )
    return list(dict.fromkeys(makers))


def provenance(results: Results) -> str:
    """Which runs are the reference's, in a sentence that fits a caption; empty if none is."""
    shipped = [name for name in results.methods if any(name == m for _, m in results.borrowed)]
    if not shipped:
        return ""
    own = [name for name in results.methods if name not in shipped]
    ways = [listed(shipped), f"all but {listed(own)}" if own else "all methods"]
    subject = min(ways, key=len)
    if len(subject) > _LONGEST_LIST:
        subject = f"{len(shipped)} of these methods"
    shown = set(zip(results.runs["dataset"], results.runs["method"], strict=True))
    is_whole = all(pair in results.borrowed for pair in shown if pair[1] in shipped)
    return f"{'Runs' if is_whole else 'Some runs'} of {subject} ship with pbpbench {__version__}."


def _library_notes(results: Results) -> list[str]:
    older = [pair for pair, cause in results.stale.items() if cause == "libraries"]
    return [f"Other versions of the libraries made {_runs_of(older, results)}."] if older else []


def caveats(results: Results) -> str:
    """The stamp, what to know of the code, and the data sets that could not be had."""
    notes = [stamp(results), *_library_notes(results)]
    if timers := _timers(results):
        notes.append(f"Timed on {listed(timers)}.")
    if missing := results.manifest.missing:
        notes.append(f"Not run on {listed(missing)}, as the data could not be had.")
    return " ".join(filter(None, notes))


def gaps(results: Results) -> list[str]:
    """All that separates these results from a full run of the protocol, a sentence each."""
    protocol, manifest = results.protocol, results.manifest
    notes = list(filter(None, [stamp(results), *_library_notes(results), provenance(results)]))
    notes += [
        f"{name} could not be had: {why.rstrip('.')}." for name, why in manifest.missing.items()
    ]
    named = [*filter(results.is_paper_data, results.datasets), *manifest.missing]
    if absent := [name for name in protocol.full.datasets if name not in named]:
        notes.append(f"Data sets left out: {listed(absent)}.")
    ran = set(results.runs["method"])
    if absent := [name for name in protocol.full.methods if name not in ran]:
        notes.append(f"Methods left out: {listed(absent)}.")
    return notes

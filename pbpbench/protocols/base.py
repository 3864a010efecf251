"""A protocol: an experiment, with the tables and claims that are made from its results."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from pbpbench.protocols.claims import Claim, Finding, Verdict, listed
from pbpbench.protocols.table import Table
from pbpbench.runner.experiment import Experiment
from pbpbench.runner.results import Results


class Protocol(Experiment):
    title: str
    """Its heading in the report."""
    paper: str = ""
    """The authors whose experiment this repeats."""

    @abstractmethod
    def tables(self, results: Results) -> Sequence[Table]:
        """Its tables, from at least one finished run of any of its data sets and methods."""

    def claims(self) -> Sequence[Claim]:
        return ()

    def usual_repeats(self, dataset: str) -> int:
        """The repeats of a full run on one of the protocol's own data sets."""
        return self.full.repeats

    def is_paper_data(self, results: Results, dataset: str) -> bool:
        """Whether published values apply: a user's table may bear a catalogue set's name."""
        info = results.datasets.get(dataset)
        return info is not None and (info.in_catalogue or not self.takes_datasets)

    def is_complete(self, results: Results, dataset: str, method: str) -> bool:
        """Whether these runs can bear a verdict: the paper's data and settings, all repeats."""
        if results.quick or results.overrides or not self.is_paper_data(results, dataset):
            return False
        summary = results.summary
        row = summary[(summary["dataset"] == dataset) & (summary["method"] == method)]
        return bool((row["runs"] >= row["planned"].clip(lower=self.usual_repeats(dataset))).any())

    def assess(self, claim: Claim, results: Results | None) -> Finding:
        """Judge a claim, if the results allow it, and say on which data sets."""
        if results is None:
            return Finding(Verdict.NOT_RUN, f"There are no runs of {self.name}.")
        if results.quick:
            return Finding(Verdict.WITHHELD, "These are --quick runs.")
        if results.overrides:
            return Finding(Verdict.WITHHELD, f"--set changed {listed(results.overrides)}.")

        ran = set(results.runs["dataset"])
        present = [s for s in claim.datasets if s in ran and self.is_paper_data(results, s)]
        absent = [s for s in claim.datasets if s not in present]
        unavailable = [s for s in absent if s in results.missing]
        note = (
            f" Not run, as the data could not be had: {listed(unavailable)}." if unavailable else ""
        )
        if not present:
            return Finding(Verdict.NOT_RUN, note.strip() or f"Not run on {listed(absent)}.")
        if partial := [
            dataset
            for dataset in claim.datasets
            if dataset not in unavailable
            and not all(self.is_complete(results, dataset, method) for method in claim.methods)
        ]:
            needed = f"{self.full.repeats} repeats of each method"
            reason = f"The run is partial: a verdict needs {needed} on {listed(partial)}."
            return Finding(Verdict.WITHHELD, reason + note)

        finding = claim.judge(_restricted(results, present, claim.methods))
        names_them = all(dataset in claim.statement + finding.evidence for dataset in present)
        if absent or (self.takes_datasets and not names_them):
            note = f" Judged on {listed(present)}{' only' if absent else ''}.{note}"
        return replace(finding, evidence=finding.evidence + note)


def _restricted(results: Results, datasets: Sequence[str], methods: Sequence[str]) -> Results:
    def rows(frame: pd.DataFrame) -> pd.DataFrame:
        return frame[frame["dataset"].isin(datasets) & frame["method"].isin(methods)]

    return replace(
        results,
        runs=rows(results.runs),
        summary=rows(results.summary),
        datasets={name: results.datasets[name] for name in datasets},
    )

"""What `pbpbench check` found, in lines to print."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pbpbench.errors import RunError
from pbpbench.evaluation.run import Outcome
from pbpbench.runner.check import BUDGET, Checked
from pbpbench.runner.verify import FEWEST_REPEATS, TOLERANCE, Repeated

_MOST_SCORES = 3


def opening_lines(folder: str) -> str:
    seconds, most, costly = BUDGET
    return (
        f"Repeating the first {FEWEST_REPEATS} to {most} runs of each method on each data "
        f"set, as many as took {seconds} s to train, or one that took over {costly} s.\n"
        f"Their scores must match {folder} to {TOLERANCE:.0e}.\n"
    )


def check_lines(checked: Checked) -> Iterator[str]:
    """A line for the data set, and one beneath it for each method that has more to say."""
    runs, moved = checked.runs, sum(not each.holds for each in checked.runs)
    place = f"{checked.protocol:<16}{checked.dataset:<24} "
    kind = "short runs" if all(each.is_short for each in runs) else "runs"
    if moved:
        yield f"{place}MOVED in {moved} of {len(runs)} {kind} repeated"
    elif runs:
        yield f"{place}holds in {len(runs)} {kind} repeated, of {checked.stored}"
    else:
        yield f"{place}not checked: {_first_line(checked.left_out.get('', 'no method could be'))}"
    for method, repeated in checked.repeated.items():
        yield from (f"    {method}: {line}" for line in _method_lines(repeated))
    for method, reason in checked.left_out.items():
        if method:
            yield f"    {method}: not checked: {_first_line(reason)}"


def _method_lines(runs: Sequence[Repeated]) -> Iterator[str]:
    failures = Counter(str(each.new) for each in runs if isinstance(each.new, RunError))
    yield from (f"{count} of {len(runs)} runs failed: {why}" for why, count in failures.items())
    changes: dict[str, list[tuple[Any, Any]]] = {}
    for each in runs:
        for score in each.moved:
            assert isinstance(each.new, Outcome)
            pair = each.old.scores.get(score), each.new.scores.get(score)
            changes.setdefault(score, []).append(pair)
    if changes:
        shown = [_change(score, *max(pairs, key=_size)) for score, pairs in changes.items()]
        if more := list(changes)[_MOST_SCORES:]:
            shown[_MOST_SCORES:] = [f"also {', '.join(more)}"]
        moved = sum(bool(each.moved) for each in runs)
        yield f"{moved} of {len(runs)} runs moved, at most: {'; '.join(shown)}"
    for file, count in Counter(file for each in runs for file in each.moved_arrays).items():
        yield f"{count} of {len(runs)} runs moved in {file}"
    if lacking := dict.fromkeys(name for each in runs for name in each.lacking):
        yield f"today's runs also give {', '.join(lacking)}, so only `run` can renew these"
    if sensitive := sum(each.is_sensitive and each.holds for each in runs):
        yield f"{sensitive} of {len(runs)} runs differ, within what rounding alone does to them"


def _size(pair: tuple[Any, Any]) -> float:
    old, new = pair
    return abs(new - old) if all(isinstance(each, int | float) for each in pair) else 0


def _change(score: str, old: Any, new: Any) -> str:
    if isinstance(old, bool) or not _size((old, new)):
        return f"{score} from {old} to {'nothing' if new is None else new}"
    return f"{score} from {old:.4g} to {new:.4g} ({new - old:+.3g})"


def _first_line(reason: str) -> str:
    return reason.partition("\n")[0].rstrip(".:")

"""What `pbpbench check` found, in lines to print."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pbpbench.errors import RunError
from pbpbench.evaluation.run import Outcome
from pbpbench.runner.check import Checked, Repeated

_MOST_SCORES = 3


def check_lines(protocol: str, checked: Checked) -> Iterator[str]:
    """A line for the data set, and one beneath it for each method that has more to say."""
    runs, moved = checked.repeated, sum(not each.holds for each in checked.repeated)
    place = f"{protocol:<16}{checked.dataset:<18} "
    if moved:
        yield f"{place}MOVED in {moved} of {len(runs)} runs repeated"
    elif runs:
        yield f"{place}holds in {len(runs)} runs repeated, of {checked.stored}"
    else:
        yield f"{place}not checked: {_first_line(checked.left_out.get('', 'no method could be'))}"
    for method in dict.fromkeys(each.run.method for each in runs):
        own = [each for each in runs if each.run.method == method]
        yield from (f"    {method}: {line}" for line in _method_lines(own))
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
            pair = each.old.scores[score], each.new.scores.get(score)
            changes.setdefault(score, []).append(pair)
    if changes:
        shown = [_change(score, *max(pairs, key=_size)) for score, pairs in changes.items()]
        if more := list(changes)[_MOST_SCORES:]:
            shown[_MOST_SCORES:] = [f"also {', '.join(more)}"]
        moved = sum(bool(each.moved) for each in runs)
        yield f"{moved} of {len(runs)} runs moved, at most: {'; '.join(shown)}"
    for file, count in Counter(file for each in runs for file in each.moved_files).items():
        yield f"{count} of {len(runs)} runs moved in {file}"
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

"""What a command asks for, checked and shared out among its protocols before anything runs."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from pbpbench.data.commands import catalogue_names
from pbpbench.errors import UsageError
from pbpbench.runner import Say
from pbpbench.runner.experiment import Experiment, Scope, Settings
from pbpbench.runner.user_code import UserCode, find_user_code
from pbpbench.runner.user_models import is_user_model


@dataclass(frozen=True)
class Request:
    """The options of `pbpbench run` that choose the runs. Empty means the protocol's own."""

    datasets: tuple[str, ...] = ()
    target: str | None = None
    methods: tuple[str, ...] = ()
    assignments: Mapping[str, str] = field(default_factory=dict)
    """`--set`, with the values as typed."""
    repeats: int | None = None
    seed: int = 0
    quick: bool = False
    offline: bool | None = None


@dataclass(frozen=True)
class Order:
    """One protocol's share of a request."""

    experiment: Experiment
    request: Request
    scope: Scope
    overrides: Settings
    user_code: Mapping[str, UserCode]
    shared: bool
    """Other protocols got the same request, so a data set of another task is no mistake."""


def share_out(request: Request, experiments: Sequence[Experiment], say: Say) -> list[Order]:
    """Give each protocol the names it knows. A name that none of them knows is a mistake."""
    _check_names(request, experiments)
    made_up = {name for each in experiments for name in _made_up(each)}
    orders = []
    for experiment in experiments:
        default = experiment.quick if request.quick else experiment.full
        datasets = [
            name
            for name in request.datasets
            if name in _made_up(experiment) or (experiment.takes_datasets and name not in made_up)
        ]
        methods = [name for name in request.methods if _takes_method(experiment, name)]
        if (request.datasets and not datasets) or (request.methods and not methods):
            option = "--datasets" if request.datasets and not datasets else "--methods"
            say(f"{experiment.name}: left out, since nothing in {option} applies to it.")
            continue
        if foreign := [key for key in request.assignments if key not in default.settings]:
            say(f"{experiment.name}: has no setting {', '.join(foreign)}, and runs without it.")
        overrides = _overrides(request.assignments, default.settings)
        settings = {**default.settings, **overrides}
        experiment.check_settings(settings)
        scope = Scope(
            datasets=tuple(dict.fromkeys(datasets)) or default.datasets,
            methods=tuple(dict.fromkeys(methods)) or default.methods,
            repeats=default.repeats,
            settings=settings,
        )
        code = {name: find_user_code(name) for name in methods if is_user_model(name)}
        orders.append(Order(experiment, request, scope, overrides, code, len(experiments) > 1))
    if not orders:
        raise UsageError("No protocol takes both these data sets and these methods.")
    return orders


def is_catalogued(name: str) -> bool:
    return name.lower() in catalogue_names()


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is none of the `known`."""
    known = list(dict.fromkeys(known))
    guess = "".join(f" Did you mean {match}?" for match in get_close_matches(name, known, n=1))
    return UsageError(f"Unknown {kind} {name!r}.{guess} Choose from: {', '.join(known)}.")


def _check_names(request: Request, experiments: Sequence[Experiment]) -> None:
    scopes = [scope for each in experiments for scope in (each.full, each.quick)]
    names = ", ".join(each.name for each in experiments)
    for name in request.datasets:
        if not any(each.takes_datasets or name in _made_up(each) for each in experiments):
            own = dict.fromkeys(name for scope in scopes for name in scope.datasets)
            raise UsageError(f"{names} makes its own data ({', '.join(own)}), not {name!r}.")
    for name in request.methods:
        if not any(_takes_method(each, name) for each in experiments):
            if is_user_model(name):
                raise UsageError(f"{names} takes no estimator of your own, such as {name}.")
            raise unknown_name("method", name, (m for scope in scopes for m in scope.methods))
    keys = [key for scope in scopes for key in scope.settings]
    for key in request.assignments:
        if key not in keys:
            raise unknown_name("setting", key, keys)
    if request.target is not None and all(map(is_catalogued, request.datasets)):
        raise UsageError("--target names a column of your own table: give one with --datasets.")


def _made_up(experiment: Experiment) -> tuple[str, ...]:
    return () if experiment.takes_datasets else experiment.full.datasets + experiment.quick.datasets


def _takes_method(experiment: Experiment, name: str) -> bool:
    if is_user_model(name):
        return experiment.takes_user_models
    return name in experiment.full.methods + experiment.quick.methods


def _overrides(assignments: Mapping[str, str], defaults: Settings) -> Settings:
    """The assigned values that differ from the defaults."""
    values = {
        key: _parse_value(key, text, defaults[key])
        for key, text in sorted(assignments.items())
        if key in defaults
    }
    return {key: value for key, value in values.items() if value != defaults[key]}


def _parse_value(key: str, text: str, default: Any) -> Any:
    """`text` as a value of the default's type. A default of None takes any type."""
    if isinstance(default, str):
        return text
    if isinstance(default, list | tuple):
        items = text.strip("[]()").split(",")
        sample = default[0] if default else None
        return type(default)(_parse_value(key, item.strip(), sample) for item in items)
    if isinstance(default, bool):
        if text.lower() not in ("true", "false"):
            raise UsageError(f"--set {key} takes true or false, not {text!r}.")
        return text.lower() == "true"
    try:
        number = float(text)
    except ValueError:
        if default is None:
            words = ("true", "false", "null")
            return json.loads(text.lower()) if text.lower() in words else text
        number = math.nan
    if not math.isfinite(number) or (isinstance(default, int) and not number.is_integer()):
        kind = "a whole number" if isinstance(default, int) else "a finite number"
        raise UsageError(f"--set {key} takes {kind}, not {text!r}.")
    return int(number) if number.is_integer() and not isinstance(default, float) else number

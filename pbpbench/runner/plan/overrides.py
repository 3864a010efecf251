"""The values of `--set`, from text to the types of their defaults."""

from collections.abc import Mapping
from typing import Any

from pbpbench.errors import UsageError
from pbpbench.evaluation.run import Settings
from pbpbench.set_values import parse_value

_TAKES: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "true or false"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a finite number"),
}


def parse_overrides(assignments: Mapping[str, str], defaults: Settings) -> Settings:
    """The assigned values that differ from the defaults."""
    values = {
        key: _like_default(key, text, defaults[key])
        for key, text in sorted(assignments.items())
        if key in defaults
    }
    return {key: value for key, value in values.items() if value != defaults[key]}


def _like_default(key: str, text: str, default: Any) -> Any:
    """`text` as a value of the default's type. A default of None takes any type."""
    if isinstance(default, str):
        return text
    if isinstance(default, list | tuple):
        items = text.strip("[]()").split(",")
        sample = default[0] if default else None
        return type(default)(_like_default(key, item.strip(), sample) for item in items)
    value = parse_value(text)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if default is None:
        return value
    types, words = _TAKES[type(default)]
    if type(value) not in types:
        raise UsageError(f"--set {key} takes {words}, not {text!r}.")
    return type(default)(value)

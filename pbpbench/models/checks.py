"""Checks of estimator parameters, with messages that name the parameter."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_count(name: str, value: Any, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")


def check_number(
    name: str, value: Any, low: float, high: float = float("inf"), *, allow_low: bool = False
) -> None:
    """Require low < value < high, or also value == low."""
    if not isinstance(value, Real) or not (
        low < float(value) < high or (allow_low and value == low)
    ):
        interval = f"{'[' if allow_low else '('}{low:g}, {high:g})"
        raise ValueError(f"{name} must be a number in {interval}; got {value!r}.")


def hidden_sizes(value: Any) -> tuple[int, ...]:
    """`hidden_layer_sizes` as a tuple; one number stands for one layer, as in scikit-learn."""
    sizes = tuple(value) if isinstance(value, Iterable) else (value,)
    for size in sizes:
        check_count("Each of hidden_layer_sizes", size)
    return tuple(map(int, sizes))

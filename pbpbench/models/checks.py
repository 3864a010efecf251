"""Checks of parameters and settings, with messages that name the one at fault."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_count(name: str, value: Any, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")


def check_counts(values: Mapping[str, Any], *names: str) -> None:
    """Check those of the names that `values` has."""
    for name in filter(values.__contains__, names):
        check_count(name, values[name])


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


def float_name(dtype: Any) -> str:
    """The name of a precision, however NumPy lets it be given."""
    with suppress(TypeError):
        if (precision := np.dtype(dtype).type) in (np.float64, np.float32):
            return precision.__name__
    raise ValueError(f"dtype must be one of 'float64', 'float32'; got {dtype!r}.")


def check_seed(random_state: Any) -> np.random.RandomState:
    """As scikit-learn's `check_random_state`, which does not take a NumPy `Generator`."""
    from sklearn.utils import check_random_state

    if isinstance(random_state, np.random.Generator):
        return np.random.RandomState(random_state.bit_generator)
    return check_random_state(random_state)


def new_generator(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(check_seed(random_state).randint(2**31 - 1))

"""The syntax of a value of `--set`, in `run` and in `fit`."""

import ast
import math
from contextlib import suppress
from typing import Any

_CONSTANTS = {"true": True, "false": False, "none": None}


def parse_value(text: str) -> Any:
    """A number, a list such as 50,50, true, false or none. Anything else stays text."""
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    with suppress(ValueError):
        if not math.isfinite(number := float(text)):
            return text
        return int(text) if text.lstrip("+-").isdecimal() else number
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError):
        return text

"""The syntax of `--methods`: items of the form `[Label=]name[(key=literal, ...)]`."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from pbpbench.errors import UsageError

_FILE = re.compile(
    r".+\.(csv|tsv|txt|dat|parquet|pq|xlsx?|arff|mat)(\.gz)?", re.IGNORECASE | re.DOTALL
)
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|.""", re.DOTALL)


@dataclass(frozen=True)
class Spec:
    label: str
    """Empty if none was given."""
    name: str
    """A protocol's method, `module:Name`, or the path of a file of predictions."""
    parameters: dict[str, Any]

    @property
    def is_file(self) -> bool:
        return _is_file(self.name)

    @property
    def is_code(self) -> bool:
        return ":" in self.name and not self.is_file

    @property
    def is_plain(self) -> bool:
        """Whether it is just the name of one of a protocol's methods."""
        return not (self.label or self.parameters or self.is_file or self.is_code)

    def __str__(self) -> str:
        """Without the label, and the same however it was spaced or ordered."""
        pairs = ", ".join(f"{key}={value!r}" for key, value in sorted(self.parameters.items()))
        return f"{self.name}({pairs})" if pairs else self.name


def split_specs(text: str) -> list[str]:
    """The items of a list, whose own commas are in brackets."""
    cuts = [-1, *_outside_brackets(text, ","), len(text)]
    return [text[start + 1 : end].strip() for start, end in pairwise(cuts)]


def parse_spec(text: str) -> Spec:
    places = list(_outside_brackets(text, "="))
    if _is_file(text):  # A path may hold equals signs, as a sweep's folders do.
        places = [] if text.startswith(("./", "../", "/", "~")) else places[:1]
    equals = max(places, default=-1)
    label, body = text[: max(equals, 0)].strip(), text[equals + 1 :].strip()
    if equals >= 0 and not (label and body):
        side = "method after" if label else "label before"
        raise UsageError(f"{text!r} has no {side} its equals sign.")
    if "(" not in body or _is_file(body):
        return Spec(label, body, {})
    name, _, rest = body.partition("(")
    return Spec(label, name.strip(), _parameters(f"f({rest}", body))


def _is_file(text: str) -> bool:
    is_reference = re.fullmatch(r"[^:]{2,}:[\w.]+", text)
    return bool(_FILE.fullmatch(text)) and not is_reference


def _parameters(call: str, shown: str) -> dict[str, Any]:
    try:
        tree = ast.parse(call, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        tree = None
    if not (isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name)) or tree.args:
        raise UsageError(f"{shown}: give parameters by name, as in pbp(max_epochs=10).")
    parameters: dict[str, Any] = {}
    for each in tree.keywords:
        if each.arg in (None, *parameters):
            raise UsageError(f"{shown}: give each parameter once, and by name.")
        if each.arg == "random_state":
            raise UsageError(f"{shown}: random_state is set for each run, from --seed.")
        try:
            parameters[str(each.arg)] = value = ast.literal_eval(each.value)
            json.dumps(value, allow_nan=False)
        except (ValueError, TypeError):
            raise UsageError(
                f"{shown}: {each.arg} must be a finite number, text in quotes, True, False, None, "
                "or a list or dict of those. Anything else belongs in a function of your own."
            ) from None
    return parameters


def _outside_brackets(text: str, mark: str) -> Iterator[int]:
    """Where `mark` stands. Quotes count only in brackets, as a label may have an apostrophe."""
    depth = at = 0
    while at < len(text):
        token = _TOKEN.match(text, at)[0] if depth else text[at]  # type: ignore[index]
        if token == mark and not depth:
            yield at
        depth = max(0, depth + (token in "([{") - (token in ")]}"))
        at += len(token)
    if depth:
        raise UsageError(f"{text!r} opens a bracket that it does not close.")

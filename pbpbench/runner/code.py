"""Which code makes a run: a digest of all the source that it imports, and one of its libraries.

The digests are only a tripwire. Where they change, `verify.py` decides whether the results did.
"""

import ast
import hashlib
import inspect
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pbpbench
from pbpbench.evaluation.methods import Method
from pbpbench.evaluation.run import Settings
from pbpbench.runner.environment import libraries_of, library_version
from pbpbench.runner.protocol import Protocol

_PACKAGE = Path(pbpbench.__file__).parent
# These keep results, or read data, whose arrays have a digest of their own.
_PASSED_OVER = ("runner", "data")
_IN_EVERY_RUN = (_PACKAGE / "runner/execute/worker.py", _PACKAGE / "data/splits.py")

parsed: dict[bytes, tuple[str, list[str]]] = {}
"""What `_parse` gave, by a hash of the text. A worker starts with its parent's, to save time."""


class Code(NamedTuple):
    source: str
    libraries: str


def todays_code(protocol: Protocol, method: Method) -> Code:
    shapes = sorted(_read(file)[0] for file in source_files(protocol, method))
    versions = [library_version(name) for name in libraries_of(method)]
    return Code(digest(shapes, method.code and method.code.digest), digest(versions))


def source_files(protocol: Protocol, method: Method) -> set[Path]:
    """Those of pbpbench that the protocol and the method import, directly or not."""
    pending = [Path(inspect.getfile(type(protocol))), *_IN_EVERY_RUN]
    pending += [file for name in method.estimators for file in _files_of(f"pbpbench.{name}")]
    if method.recall:
        pending.append(Path(inspect.getfile(type(method.recall))))
    files = set()
    while pending:
        if (file := pending.pop()) not in files:
            files.add(file)
            pending += _read(file)[1]
    return files


def job_digest(settings: Settings) -> str:
    """Of a run's settings, but for its code."""
    return digest({**settings, "code": None})


def digest(*values: Any, default: Callable[[Any], Any] | None = None) -> str:
    text = json.dumps(values, sort_keys=True, default=default)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def _read(file: Path) -> tuple[str, list[Path]]:
    """A digest of what the file does, and those of our files that it imports."""
    text = file.read_bytes()
    if (key := hashlib.sha256(text).digest()) not in parsed:
        parsed[key] = _parse(text)
    shape, imports = parsed[key]
    return shape, [found for name in imports for found in _files_of(name)]


def _parse(text: bytes) -> tuple[str, list[str]]:
    """A digest of the syntax tree, and the full names that it imports from pbpbench."""
    imports: list[str] = []

    def as_json(node: ast.AST) -> Any:
        """Without comments, docstrings and layout, and alike in every version of Python."""
        if isinstance(node, ast.Constant):
            return ascii(node.value)
        if isinstance(node, ast.Import):
            imports.extend(each.name for each in node.names)
        if isinstance(node, ast.ImportFrom):  # `make lint` allows no relative one.
            imports.extend(f"{node.module}.{each.name}" for each in node.names)
        fields = {}
        for name, value in ast.iter_fields(node):
            if isinstance(value, list):
                value = [each for each in value if not _is_docstring(each)]
            if value:
                fields[name] = value
        return [type(node).__name__, fields]

    shape = digest(ast.parse(text), default=as_json)
    return shape, [name for name in imports if name.startswith("pbpbench.")]


@cache
def _files_of(name: str) -> list[Path]:
    """The file behind a module of ours, or behind a name in one; none if runs do not need it."""
    inner = name.removeprefix("pbpbench.")
    parts = pbpbench._HOMES.get(inner, inner).split(".")
    if parts[0] in _PASSED_OVER:
        return []
    places = [_PACKAGE.joinpath(*each) for each in (parts, parts[:-1]) if any(each)]
    files = (file for each in places for file in (each.with_suffix(".py"), each / "__init__.py"))
    return [file for file in files if file.is_file()][:1]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)

"""How results name a file of the user's."""

import os
from pathlib import Path


def shareable_path(source: str) -> str:
    """A folder of results may be shared, so it names no place outside the current folder."""
    path = Path(os.path.normpath(Path.cwd() / source))
    is_here = path.is_relative_to(Path.cwd())
    return f"./{path.relative_to(Path.cwd()).as_posix() if is_here else path.name}"

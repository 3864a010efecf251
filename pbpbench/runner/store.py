"""A file for each finished run: a NumPy archive of its arrays and one JSON record."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pbpbench.atomic import atomic_file
from pbpbench.errors import PbpbenchError
from pbpbench.runner.experiment import Outcome, Run

FORMAT = 1
_RECORD = "run.json"


class DamagedRunError(PbpbenchError):
    """A stored run cannot be read, though this version should be able to."""


@dataclass(frozen=True)
class StoredRun:
    key: str
    run: Run
    outcome: Outcome
    environment: Mapping[str, Any]


def run_path(folder: Path, key: str) -> Path:
    """Where a protocol's folder keeps the run `key`."""
    return folder / "store" / f"{key}.npz"


def write_run(folder: Path, stored: StoredRun) -> None:
    record = {
        "format": FORMAT,
        "key": stored.key,
        "run": asdict(stored.run),
        "scores": stored.outcome.scores,
        "arrays": list(stored.outcome.arrays),
        "environment": stored.environment,
    }
    with atomic_file(run_path(folder, stored.key)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_RECORD, json.dumps(record, indent=1))
        for name, array in stored.outcome.arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)


def read_run(folder: Path, key: str) -> StoredRun | None:
    """The stored run `key`, or None if there is none. The archive's checksums reveal damage."""
    path = run_path(folder, key)
    if not path.is_file():
        return None
    content = path.read_bytes()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {member.filename: archive.read(member) for member in archive.infolist()}
        record = json.loads(members[_RECORD])
        if record["format"] <= FORMAT:
            if record["key"] != key:
                raise ValueError("it holds another run")
            arrays = {
                name: np.load(io.BytesIO(members[f"{name}.npy"]), allow_pickle=False)
                for name in record["arrays"]
            }
            outcome = Outcome(record["scores"], arrays)
            return StoredRun(key, Run(**record["run"]), outcome, record["environment"])
    except Exception as error:  # zipfile answers a damaged header with almost any exception.
        raise DamagedRunError(f"{path} is damaged") from error
    raise PbpbenchError(f"{path} was written by a newer pbpbench: upgrade to read it.")

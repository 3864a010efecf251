"""From a catalogue set's file, already checked by its hash, to its arrays."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbpbench.data.catalogue.entries import Entry
from pbpbench.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

MORGAN_RADIUS = 2
MORGAN_BITS = 512


class Arrays(NamedTuple):
    X: NDArray[np.float64]
    y: NDArray[Any]
    feature_names: tuple[str, ...]


def parse(entry: Entry, path: Path, reader: Mapping[str, Any]) -> Arrays:
    """Read the file and apply the entry's choice of target, inputs and encodings."""
    frame = _read_frame(path, **reader)
    columns: dict[str, Any] = {}
    for name in frame.columns.drop([entry.target, *entry.drop]):
        if entry.encode.get(name) == "morgan":
            columns |= _morgan(name, frame[name].to_numpy())
        elif entry.encode.get(name) == "one-hot":
            columns |= {f"{name}={each}": frame[name] == each for each in sorted(set(frame[name]))}
        else:
            columns[name] = frame[name].map(entry.codes) if entry.codes else frame[name]
    # Filled in place, because a stacked copy of Year would take another 370 MB.
    X = np.empty((len(frame), len(columns)))
    for position, values in enumerate(columns.values()):
        X[:, position] = values
    return Arrays(X, _target(entry, frame[entry.target]), tuple(columns))


def from_scikit_learn(loader: str) -> Arrays:
    """One of the sets that scikit-learn ships."""
    from sklearn import datasets

    bunch = getattr(datasets, loader)()
    X = np.ascontiguousarray(bunch.data, dtype=np.float64)
    return Arrays(X, bunch.target.astype(np.int64), tuple(map(str, bunch.feature_names)))


def _morgan(name: str, smiles: Iterable[str]) -> dict[str, NDArray[np.uint8]]:
    try:
        from rdkit.Chem import MolFromSmiles, rdFingerprintGenerator
    except ImportError as error:
        raise DataError(
            f"The fingerprints of the molecules in {name} need RDKit: "
            "install pbpbench with its `chem` extra, or run `pip install rdkit`."
        ) from error
    from tqdm import tqdm

    generator = rdFingerprintGenerator.GetMorganGenerator(radius=MORGAN_RADIUS, fpSize=MORGAN_BITS)
    molecules = tqdm(smiles, desc="Fingerprints", unit="molecule", disable=None, leave=False)
    bits = np.array([generator.GetFingerprintAsNumPy(MolFromSmiles(text)) for text in molecules])
    return {f"bit{position}": column for position, column in enumerate(bits.T)}


def _read_frame(path: Path, format: str, **options: Any) -> "pd.DataFrame":
    import pandas as pd

    from pbpbench.data.csv_text import EXACT_FLOATS

    if format == "text":
        frame = pd.read_csv(path, **EXACT_FLOATS, **options)
    elif format == "excel":
        frame = pd.read_excel(path, engine="calamine", **options)
        frame = frame.dropna(how="all").dropna(how="all", axis="columns")
    else:
        import arff

        parsed = arff.loads(path.read_text(encoding="utf-8", errors="replace"))
        names = [name for name, _ in parsed["attributes"]]
        # Nominal values such as -1, 0 and 1 count by their labels, not by their positions.
        frame = pd.DataFrame(parsed["data"], columns=names).apply(pd.to_numeric)
    frame.columns = [name if isinstance(name, str) else f"x{name}" for name in frame.columns]
    return frame


def _target(entry: Entry, column: "pd.Series") -> NDArray[Any]:
    if entry.task == "classification":
        return np.array(column.tolist())
    y = column.to_numpy(dtype=np.float64, copy=True)
    return np.log(y) if entry.log_target else y

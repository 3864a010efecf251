"""Data sets by name, users' own tables, and the literature's splits."""

from pbpbench.data.dataset import Dataset, Task
from pbpbench.data.loading import load_dataset
from pbpbench.data.splits import Split, standard_split, standard_splits

__all__ = [
    "Dataset",
    "Split",
    "Task",
    "load_dataset",
    "standard_split",
    "standard_splits",
]

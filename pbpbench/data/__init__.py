"""Data sets by name, users' own tables, and the literature's splits."""

from pbpbench.data.dataset import Dataset, Task
from pbpbench.data.loading import load_dataset
from pbpbench.data.splits import Split, donor_split, standard_split, standard_splits

__all__ = [
    "Dataset",
    "Split",
    "Task",
    "donor_split",
    "load_dataset",
    "standard_split",
    "standard_splits",
]

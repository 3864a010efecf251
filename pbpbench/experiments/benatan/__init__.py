"""Benatan and Pyzer-Knapp, "Practical Considerations for Probabilistic Backpropagation"."""

from pbpbench.experiments.benatan.classification import Classification
from pbpbench.experiments.benatan.combined import Combined
from pbpbench.experiments.benatan.early_stopping import EarlyStopping
from pbpbench.experiments.benatan.mini_batch import MiniBatch
from pbpbench.experiments.benatan.readings import Readings

EXPERIMENTS = (EarlyStopping(), Readings(), MiniBatch(), Combined(), Classification())

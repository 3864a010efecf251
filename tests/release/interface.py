"""The public interface as plain data."""

import inspect
import json
from dataclasses import fields

import numpy as np

import pbpbench
from pbpbench.cli import main


def parameters(function):
    """Each parameter in order, as [name, kind, default]."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def signatures():
    """Of each public name, and of each public method that pbpbench itself defines."""
    found = {}
    for name in pbpbench.__all__:
        value = getattr(pbpbench, name)
        found[name] = parameters(value)
        if inspect.isclass(value):
            for method, function in inspect.getmembers(value, inspect.isfunction):
                is_ours = function.__module__.startswith("pbpbench")
                if is_ours and not method.startswith("_"):
                    found[f"{name}.{method}"] = parameters(function)
    return found


def attributes():
    """What a fitted estimator and a data set have to offer."""
    X = np.random.default_rng(0).normal(size=(40, 2))
    models = [
        pbpbench.PBPRegressor(max_epochs=1).fit(X, X[:, 0]),
        pbpbench.PBPClassifier(max_epochs=1).fit(X, X[:, 0] > 0),
        pbpbench.BayesianLMRegressor(2, max_cycles=2).fit(X, X[:, 0]),
        pbpbench.CommitteeRegressor(effort=0.02).fit(X, X[:, 0]),
    ]
    found = {}
    for model in models:
        fitted = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
        curves = [f"history_[{name}]" for name in getattr(model, "history_", ())]
        found[type(model).__name__] = [name for name in fitted if hasattr(model, name)] + curves
    return found | {"Dataset": [field.name for field in fields(pbpbench.load_dataset("digits"))]}


def commands(command=main, path="pbpbench"):
    """Each command's options and arguments."""
    found = {path: {}}
    for option in command.params:
        facts = option.to_info_dict()
        found[path][option.opts[0]] = {
            "default": json.loads(json.dumps(facts["default"], default=str)),
            **{key: bool(facts.get(key)) for key in ("required", "multiple", "is_flag")},
        }
    for name, below in getattr(command, "commands", {}).items():
        found |= commands(below, f"{path} {name}")
    return found

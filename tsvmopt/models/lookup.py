"""Find a model by the name that a user typed."""

import runpy
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from tsvmopt.templates.estimator import DeclaredEstimator


def _declared_in(namespace: dict[str, Any]) -> dict[str, type[DeclaredEstimator]]:
    return {
        name: each
        for name, each in namespace.items()
        if isinstance(each, type)
        and issubclass(each, DeclaredEstimator)
        and hasattr(each, "declaration")
    }


def catalogue() -> dict[str, type[DeclaredEstimator]]:
    """The built-in models by name."""
    models: dict[str, type[DeclaredEstimator]] = {}
    for family in iter_modules([str(Path(__file__).parent)]):
        models |= _declared_in(vars(import_module(f"{__package__}.{family.name}")))
    return models


def find_model(name: str) -> type[DeclaredEstimator]:
    """A built-in model, or the user's own as `file.py:Name`, which runs that file."""
    path, _, wanted = name.rpartition(":")
    if path and not Path(path).is_file():
        raise ValueError(f"there is no file {path}")
    models = _declared_in(runpy.run_path(path)) if path else catalogue()
    matches = [key for key in models if key.lower() == wanted.lower()]
    if not matches:
        known = ", ".join(models) or "none"
        raise ValueError(
            f"unknown model {wanted!r}; {path} declares {known}"
            if path
            else f"unknown model {wanted!r}; choose from {known}, or give file.py:Name"
        )
    return models[wanted if wanted in matches else matches[0]]

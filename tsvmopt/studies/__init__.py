"""Studies: comparisons that run anywhere, resume when stopped, and write their own reports."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Case": "solver_study",
    "Cell": "cells",
    "Contender": "contenders",
    "Data": "data",
    "Metric": "metrics",
    "Model": "estimators",
    "ModelStudy": "model_study",
    "Noise": "noise",
    "Results": "study",
    "SolverStudy": "solver_study",
    "Split": "splits",
    "Study": "study",
    "compare_solvers": "solver_comparison",
    "load_study": "study_file",
    "read_store": "store",
    "run_study": "study_file",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module(f"{__name__}.plot")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

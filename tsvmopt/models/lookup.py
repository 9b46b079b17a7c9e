"""Find a model by the name that a user typed."""

import runpy
import sys
from difflib import get_close_matches
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from inspect import isfunction, signature
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from sklearn.pipeline import Pipeline

from tsvmopt import gallery
from tsvmopt.templates.estimator import Estimator

_folders: list[str] = []  # The folders that `run_file` has added to the import path, newest first.


def run_file(path: str | Path, name: str | None = None) -> dict[str, Any]:
    """The names that a Python file defines. It can import the modules beside it.

    Its folder then stays last on the import path, for imports inside its functions.
    """
    folder = str(Path(path).resolve().parent)
    invalidate_caches()
    _give_precedence(folder)
    sys.path.insert(0, folder)
    try:
        return runpy.run_path(str(path), run_name=name)
    finally:
        if folder in sys.path:
            sys.path.remove(folder)
        if folder in _folders or folder not in sys.path:
            _set_folders([folder, *_folders])


def _set_folders(folders: list[str]) -> None:
    others = [entry for entry in sys.path if entry not in _folders]
    _folders[:] = dict.fromkeys(folders)
    sys.path[:] = others + _folders


def _give_precedence(folder: str) -> None:
    """Each of two folders may have a `helpers.py`, and Python keeps one module for a name."""
    earlier = set(_folders) - {folder}
    for name in {entry.stem for entry in Path(folder).iterdir() if entry.stem.isidentifier()}:
        if name == "tsvmopt" or not (spec := PathFinder.find_spec(name, [folder])):
            continue
        loaded = getattr(sys.modules.get(name), "__dict__", {})
        places = loaded.get("__path__") or [loaded.get("__file__") or ""]
        if any(str(Path(place).parent) in earlier for place in places):
            for module in [each for each in sys.modules if each.partition(".")[0] == name]:
                del sys.modules[module]
        # A package without __init__.py yields to any other of its name, wherever that is.
        if not spec.origin and any(Path(folder, name).glob("*.py")):
            _set_folders([each for each in _folders if not PathFinder.find_spec(name, [each])])


def _declared_in(namespace: dict[str, Any]) -> dict[str, type[Estimator]]:
    return {
        name: each
        for name, each in namespace.items()
        if isinstance(each, type) and issubclass(each, Estimator) and hasattr(each, "declaration")
    }


def _makes_pipeline(function: Any) -> bool:
    """Whether it takes no argument, and gives a `Pipeline` that ends in a declared model."""
    if not isfunction(function) or signature(function).parameters:
        return False
    return isinstance(made := function(), Pipeline) and isinstance(made[-1], Estimator)


def catalogue() -> dict[str, type[Estimator]]:
    """The built-in models by name."""
    models: dict[str, type[Estimator]] = {}
    for family in iter_modules([str(Path(__file__).parent)]):
        models |= _declared_in(vars(import_module(f"{__package__}.{family.name}")))
    return models


def built_in(name: str) -> Any:
    """The model of exactly this name in the catalogue or the gallery, if there is one."""
    return getattr(gallery, name) if name in gallery.families() else catalogue().get(name)


def find_model(name: str) -> Any:
    """A model of the catalogue or the gallery, or as `file.py:Name`, which runs that file."""
    path, _, wanted = name.rpartition(":")
    if path and not Path(path).is_file():
        advice = f"; the gallery's {wanted} needs no path" if wanted in gallery.families() else ""
        raise ValueError(f"there is no file {path}{advice}")
    namespace = run_file(path) if path else {}
    if _makes_pipeline(namespace.get(wanted)):
        return namespace[wanted]
    declared = _declared_in(namespace)
    known = list(declared) if path else [*catalogue(), *gallery.families()]
    matches = [key for key in known if key.lower() == wanted.lower()]
    if matches:
        found = wanted if wanted in matches else matches[0]
        return declared[found] if path else built_in(found)
    if path:
        raise ValueError(f"unknown model {wanted!r}; {path} declares {', '.join(known) or 'none'}")
    spellings = {key.lower(): key for key in known}
    close = [spellings[each] for each in get_close_matches(wanted.lower(), spellings)]
    guess = f"did you mean {' or '.join(close)}? Otherwise " if close else ""
    raise ValueError(
        f"unknown model {wanted!r}; {guess}choose from `tsvmopt models`, or give file.py:Name"
    )

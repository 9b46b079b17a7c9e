"""The descriptions that `tsvmopt models` prints."""

import inspect
from itertools import groupby
from typing import Any

from sklearn.pipeline import Pipeline

from tsvmopt import gallery
from tsvmopt.cli.choices import task_of
from tsvmopt.cli.output import aligned
from tsvmopt.models import built_in, catalogue, find_model


def entries(name: str | None) -> list[dict[str, Any]]:
    """The catalogue by task, and then the gallery by family."""
    found = [find_model(name)] if name else map(built_in, [*catalogue(), *gallery.families()])
    return sorted(
        map(_entry, found), key=lambda entry: (bool(entry["gallery"]), _group(entry), entry["name"])
    )


def source(name: str) -> str:
    """A gallery model's whole file; of any other, the declaration."""
    model = find_model(name)
    if _family(model):
        return gallery.source(model.__name__)
    return inspect.getsource(model if inspect.isfunction(model) else model.declaration.function)


def _family(model: Any) -> str | None:
    is_ours = model.__module__.startswith(f"{gallery.__name__}.")
    return gallery.families()[model.__name__] if is_ours else None


def _entry(model: Any) -> dict[str, Any]:
    made = model()
    last, prefix = (
        (made[-1], f"{made.steps[-1][0]}__") if isinstance(made, Pipeline) else (made, "")
    )
    declared = {prefix + key: spec for key, spec in last.declaration.parameters.items()}
    defaults = {key: each for key, each in made.get_params().items() if not prefix or "__" in key}
    return {
        "name": model.__name__,
        "task": task_of(last),
        "gallery": _family(model),
        "description": inspect.cleandoc(model.__doc__ or ""),
        "parameters": {key: defaults[key] for key in declared},
        "ranges": {key: str(spec.range) for key, spec in declared.items() if spec.symbolic},
        "common_parameters": {key: each for key, each in defaults.items() if key not in declared},
    }


def _group(entry: dict[str, Any]) -> str:
    family = entry["gallery"]
    return f"Gallery: {family.replace('_', ' ')}" if family else entry["task"].capitalize()


def by_group(entries: list[dict[str, Any]]) -> str:
    text = ""
    for title, group in groupby(entries, _group):
        text += f"{title}\n"
        for entry in group:
            values = ", ".join(f"{key}={value!r}" for key, value in entry["parameters"].items())
            summary = " ".join(entry["description"].partition("\n\n")[0].split())
            text += f"  {entry['name']}({values})\n      {summary}\n"
        text += "\n"
    return text + "`tsvmopt models MODEL` gives all its parameters, and with --source its code."


def in_full(entry: dict[str, Any]) -> str:
    heading = f"{entry['name']}, for {entry['task']}\n\n{entry['description']}".strip()
    ranges = {key: f", in {allowed}" for key, allowed in entry["ranges"].items()}
    defaults = entry["parameters"] | entry["common_parameters"]
    fields = {key: f"{value!r}{ranges.get(key, '')}" for key, value in defaults.items()}
    return f"{heading}\n\n{aligned(fields)}"

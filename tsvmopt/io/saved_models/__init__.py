"""Saved models: arrays and JSON in a ZIP archive. docs/saved-models.md specifies the format."""

from os import PathLike
from pathlib import Path
from typing import Any

from tsvmopt.io.errors import about_file, reading_as
from tsvmopt.io.saved_models.archive import read_archive, write_archive
from tsvmopt.io.saved_models.estimators import check_parameters
from tsvmopt.io.saved_models.format_1 import upgrade
from tsvmopt.io.saved_models.pipelines import describe, rebuild
from tsvmopt.search.tuning import without_tuning

__all__ = ["check_parameters", "load", "save"]


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write a fitted model, alone or as the last step of a pipeline, to one file.

    The earlier steps may be a `Preprocessor` and scikit-learn's scalers. Whatever cannot be stored
    as data, such as a kernel that is a function, raises a `ValueError` that names it. The file is
    replaced only once the new one is complete. A `Tuned` is saved as the model that it chose.
    """
    write_archive(describe(without_tuning(model)), Path(path).expanduser())


def load(path: str | PathLike[str]) -> Any:
    """Read what `save` wrote. Nothing in the file is run or imported.

    A model that a user declared predicts without its source, but cannot be fitted again.
    Raises `DataError` if the file is damaged, too large, or of a newer format.
    """
    with about_file(path), reading_as("a saved model"):
        document = read_archive(Path(path).expanduser())
        if document["version"] == 1:
            upgrade(document["model"])
        return rebuild(document)

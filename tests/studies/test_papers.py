"""The papers' studies load, a slice of each runs, and the manual names them all."""

import os
import re
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tsvmopt.studies import load_study

ROOT = Path(__file__).parents[2]
PAPERS = ROOT / "problems" / "papers"
FILES = sorted(path for path in PAPERS.glob("*/*") if path.suffix in (".toml", ".py"))
QUICK = [path for path in FILES if path.stem.startswith("quick")]
FULL = [path for path in FILES if path.stem.startswith("full")]


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


def run_slice(study):
    """Every model, at the last point of its grid, on one split of the smallest data set."""
    data = replace(min(study.data, key=lambda data: study.samples[data.name][0].y.size), split=None)
    models = {}
    for model in study.models:
        last = {key: [value] for key, value in study.settings[model.name][-1].items()}
        models.setdefault((model.model, model.params.get("kernel")), replace(model, grid=last))
    split = replace(study.split, folds=None, train=0.7, repeats=1)
    small = replace(
        study, data=[data], models=[*models.values()], noise=study.noise[-1], split=split
    )
    frame = small.run(n_jobs=1).frame
    assert frame["error"].tolist() == [None] * len(models)
    assert np.isfinite(frame[study.metrics[0].name]).all()
    assert set(frame["status"].dropna()) <= {"optimal", "stationary"}


@each(QUICK)
def test_a_quick_form_runs_without_outside_data(path, monkeypatch):
    monkeypatch.delenv("TSVMOPT_DATA", raising=False)
    run_slice(load_study(path))


@pytest.mark.skipif(not os.environ.get("TSVMOPT_DATA"), reason="TSVMOPT_DATA is not set")
@each(FULL)
def test_a_full_form_runs(path):
    run_slice(load_study(path))


@each([path for path in FULL if "TSVMOPT_DATA" in path.read_text(encoding="utf-8")])
def test_a_full_form_asks_for_its_data(path, monkeypatch):
    monkeypatch.delenv("TSVMOPT_DATA", raising=False)
    with pytest.raises(ValueError, match="TSVMOPT_DATA is not set"):
        load_study(path)


def test_every_paper_has_both_forms_and_the_manual_gives_their_commands():
    assert sorted(QUICK + FULL) == FILES
    assert {path.parent for path in QUICK} == {path.parent for path in FULL}
    manual = (PAPERS / "README.md").read_text(encoding="utf-8")
    assert {ROOT / name for name in re.findall(r"tsvmopt study (\S+)", manual)} == set(FILES)


def test_a_bag_holds_one_class_and_shares_no_row(tmp_path, monkeypatch):
    (tmp_path / "classification").mkdir()
    table = pd.DataFrame({"x": np.arange(64) + 0.5, "target": np.arange(64) % 2})
    for name in ("haberman", "bupa", "ionosphere", "pima", "german"):
        table.to_csv(tmp_path / "classification" / f"{name}.csv", index=False)
    monkeypatch.setenv("TSVMOPT_DATA", str(tmp_path))
    X, y = runpy.run_path(str(PAPERS / "tsfm" / "full.py"))["bags"]("pima", seed=0)
    rows = np.array(X)[:, :, 0].astype(int)
    assert rows.shape == (12, 5)
    assert len(np.unique(rows)) == 60
    assert (rows % 2 == y[:, None]).all()

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

from tsvmopt.studies import Cell, Model, ModelStudy, Study, read_store
from tsvmopt.studies.fingerprint import fingerprint
from tsvmopt.studies.report import Section, Table
from tsvmopt.studies.running import store as store_module
from tsvmopt.studies.running.cells import versions

FIRST_FORMAT = Path(__file__).with_name("format-1.sqlite")
ROWS = "x,kind\n" + "".join(f"{0.37 * i},{'ab'[i > 9]}\n" for i in range(20))
MODEL = """
from sklearn.dummy import DummyClassifier

def shift():
    return 1

class Mine(DummyClassifier):
    def fit(self, X, y):
        return super().fit(X + shift(), y)
"""


def declare(source):
    names = {"__name__": "mine"}
    exec(source, names)
    return names["Mine"]


class Squares(Study):
    """A kind of study that has nothing to do with models."""

    title = "Squares"

    def __init__(self, broken=()):
        self.broken = broken

    def cells(self):
        for n in range(3):
            yield Cell(fingerprint(n), {"n": n}, self.square, shared=n)

    def square(self, n):
        return {"square": 1 / 0 if n in self.broken else n * n}

    def sections(self, frame):
        return [Section("All", [Table("squares", "Squares", frame[["n", "square"]])])]


def test_a_rerun_does_only_what_is_missing_or_changed(tmp_path):
    rows = tmp_path / "rows.csv"
    rows.write_text(ROWS)

    def computed(source=MODEL, name="near", k=(1, 3), repeats=1, **settings):
        models = [declare(source), Model(KNeighborsClassifier, name=name, grid={"n_neighbors": k})]
        study = ModelStudy(rows, models, split={"folds": 2, "repeats": repeats}, **settings)
        return study.run(tmp_path / "store", n_jobs=1).computed

    assert computed() == 4
    before = read_store(tmp_path / "store")
    assert computed(name="renamed", title="Another") == 0
    assert computed(source="# A comment.\n\n" + MODEL) == 0
    assert computed(source=MODEL.replace("return 1", "return 2")) == 2
    assert computed(source=MODEL.replace("X + ", "X - ")) == 2
    assert computed(k=(1, 2)) == 2
    assert computed(repeats=2) == 4
    assert computed(noise=[{}, {"labels": 0.1}]) == 4
    assert computed(seed=1) == computed(scale="minmax") == 4
    assert computed(protocol="best-of-grid") == 2
    assert computed(protocol="best-of-grid", k=(1, 3, 5)) == 1
    rows.write_text(ROWS.replace("0.37,", "0.38,"))
    assert computed() == 4
    rows.write_text(ROWS, newline="\r\n")
    assert computed() == 0
    # A cell of all the splits has no repeat or fold, which turns those columns into floats.
    after = read_store(tmp_path / "store").head(4).astype({"repeat": int, "fold": int})
    assert after[before.columns].equals(before)


def test_another_release_computes_its_own_cells(tmp_path, monkeypatch):
    def computed(**installed):
        with monkeypatch.context() as patch:
            for library, version in installed.items():
                patch.setitem(versions(), library, version)
            return Squares().run(tmp_path / "store", n_jobs=1).computed

    assert computed() == 3
    assert computed(numpy="99") == 0
    assert computed(tsvmopt="99") == 3
    assert computed(tsvmopt="99") == computed() == 0
    assert len(read_store(tmp_path / "store")) == 6


def test_a_failure_is_kept_and_retried_only_on_request(tmp_path):
    store = tmp_path / "store"
    assert len(Squares(broken=[1]).run(store, n_jobs=1).failed) == 1
    assert Squares().run(store, n_jobs=1).failed["error"].item().startswith("ZeroDivisionError")
    results = Squares().run(store, n_jobs=1, retry_failed=True)
    assert (results.computed, list(results.frame["square"])) == (1, [0, 1, 4])
    assert r"2 & 4 \\" in results.report().latex()
    assert list(read_store(store)["error"].notna()) == [False, True, False, False]


def test_progress_shows_the_time_left(capsys):
    Squares().run(n_jobs=1, progress=True)
    shown = capsys.readouterr().err
    assert "3/3" in shown
    assert "0:00:00 left" in shown


def test_a_store_of_the_first_format_opens_and_grows(tmp_path):
    store = shutil.copy(FIRST_FORMAT, tmp_path)
    frame = read_store(store)
    assert list(frame["model"]) == ["KNeighborsClassifier", "Broken"] * 2
    assert list(frame["accuracy"].dropna() * 75) == pytest.approx([69, 72])
    assert frame["params"][0] == {"n_neighbors": 1}
    assert frame["error"][1].startswith("ValueError: Expected n_neighbors")
    assert frame["seed"][0] == 2103646603
    assert frame["versions"][0]["scikit-learn"] == "1.9.1"
    ModelStudy("two_moons", NearestCentroid).run(store, n_jobs=1)
    assert len(read_store(store)) == 9


def test_a_windows_network_path_reaches_sqlite_as_it_is(tmp_path, monkeypatch):
    """SQLite refuses the URI of such a path. No server is asked: the file is a local one."""
    share, opened, connect = r"\\server\share\my 100%\cells.sqlite", [], sqlite3.connect

    class OnShare(PureWindowsPath):
        resolve = absolute = lambda self: self
        is_file = mkdir = lambda self, **options: True

    def connect_locally(address, **options):
        opened.append((address, options.get("uri", False)))
        return connect(tmp_path / "local")

    monkeypatch.setattr(store_module, "Path", OnShare)
    monkeypatch.setattr(sqlite3, "connect", connect_locally)
    store_module.Store(share).close()
    assert read_store(share).empty
    assert opened == [(share, False)] * 2


def test_a_rerun_keeps_the_first_formats_cells_and_computes_its_own(tmp_path):
    store = shutil.copy(FIRST_FORMAT, tmp_path)
    before = read_store(store)
    model = Model(KNeighborsClassifier, params={"n_neighbors": 1})
    assert ModelStudy("iris", model, split={"folds": 2}).run(store, n_jobs=1).computed == 2
    assert read_store(store).head(4)[before.columns].astype(str).equals(before.astype(str))


def execute(path, statement):
    with closing(sqlite3.connect(path)) as database:
        database.execute(statement)


def newer(path):
    execute(shutil.copy(FIRST_FORMAT, path), "PRAGMA user_version = 2")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (newer, "format version 2.*upgrade"),
        (lambda path: execute(path, "CREATE TABLE cells (x)"), "not a study store"),
        (lambda path: path.write_text(ROWS), "not a database"),
        (lambda path: path.write_bytes(FIRST_FORMAT.read_bytes()[:5000]), "malformed"),
    ],
)
def test_another_file_is_refused_and_left_alone(tmp_path, make, message):
    path = tmp_path / "what?#.db"
    make(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        Squares().run(path, n_jobs=1)
    assert path.read_bytes() == before


def test_no_report_replaces_the_store_or_the_data(tmp_path):
    rows, store = tmp_path / "cells.csv", tmp_path / "store.html"
    rows.write_text(ROWS)
    results = ModelStudy(rows, NearestCentroid).run(store, n_jobs=1)
    for destination in (rows, store, tmp_path):
        with pytest.raises(ValueError, match="would replace"):
            results.save(destination)
    assert rows.read_text() == ROWS
    assert len(read_store(store)) == 5


def test_saving_the_data_another_way_reruns_nothing(tmp_path):
    table = load_iris(as_frame=True).frame
    table.to_csv(tmp_path / "plain.csv", index=False)
    table.to_csv(tmp_path / "german.csv", sep=";", decimal=",")
    plain, german = (
        [cell.key for cell in ModelStudy([str(tmp_path / name)], [NearestCentroid()]).cells()]
        for name in ("plain.csv", "german.csv")
    )
    assert plain == german != []

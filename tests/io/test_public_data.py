"""The public data sets, clean and as they are downloaded."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tsvmopt.io import read_dataset

DATA = Path(os.environ.get("TSVMOPT_DATA", ""))
pytestmark = pytest.mark.skipif("TSVMOPT_DATA" not in os.environ, reason="TSVMOPT_DATA is not set")


@pytest.mark.parametrize("folder", ["classification", "clustering", "regression", "tracking"])
def test_clean_files_need_no_options(folder):
    paths = sorted((DATA / folder).glob("*.csv"))
    assert paths
    for path in paths:
        header, *rows = csv.reader(path.read_text().splitlines())
        features = slice(int(folder == "tracking"), -1)
        data = read_dataset(path)
        assert data.feature_names == header[features]
        assert_array_equal(data.X, [list(map(float, row[features])) for row in rows])
        assert_array_equal(data.y, np.array([row[-1] for row in rows]).astype(data.y.dtype))
        assert (data.task == "regression") == (folder in ("regression", "tracking"))


@pytest.mark.parametrize(
    ("name", "options", "shape", "gaps", "task"),
    [
        ("auto-mpg.data", {"target": 1}, (398, 7), 6, "regression"),
        ("heart_scale", {}, (270, 13), 0, "classification"),
        ("hepatitis.arff", {}, (155, 19), 167, "classification"),
        ("seeds_dataset.txt", {}, (210, 7), 0, "classification"),
        ("winequality-red.csv", {}, (1599, 11), 0, "classification"),
        ("wpbc.data", {"target": 2, "drop": 1}, (198, 33), 4, "classification"),
    ],
)
def test_raw_files(name, options, shape, gaps, task):
    data = read_dataset(DATA / "raw" / name, **options)
    assert (data.X.shape, data.X.isna().sum().sum(), data.task) == (shape, gaps, task)
    assert np.isfinite(data.preprocessor().fit_transform(data.X)).all()


@pytest.mark.parametrize(
    ("raw", "options", "clean"),
    [
        ("seeds_dataset.txt", {}, "clustering/seeds.csv"),
        ("wpbc.data", {"target": 2, "drop": 1}, "classification/wpbc.csv"),
    ],
)
def test_raw_files_equal_their_clean_copies(raw, options, clean):
    data, expected = read_dataset(DATA / "raw" / raw, **options), read_dataset(DATA / clean)
    assert_array_equal(data.preprocessor().fit_transform(data.X), expected.X)
    assert_array_equal(data.y, expected.y)

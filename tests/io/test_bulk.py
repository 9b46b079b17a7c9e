"""The quick way through a long file gives what reading it row by row gives."""

import csv

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tsvmopt.io import DataError, ReadOptions, bulk, read_dataset, read_samples
from tsvmopt.io.formats import read_table

ODD_CELLS = [
    *["", " ", "NA", "na", "?", "nan", "-", "inf", "1e999", "True", "Total", "1_0", "0x1F", "1e"],
    *["1e 5", "- 1", "1d3", "+.5", "007", " 4 ", "1,5", "1.234", "1 234", "\uff11", "9" * 25],
    *['"', '""', '"2"', '"2"3', ' "2"', '"a,b"', '2"', "\x0c", "\xa01", "1\n", "\n", "#1"],
]


def random_file(rng):
    rows = 30
    makers = [
        lambda: rng.normal(size=rows) * 10.0 ** rng.integers(-20, 20),
        lambda: rng.uniform(1, 9, size=rows).round(3),
        lambda: rng.integers(-3, 9, rows),
        lambda: rng.choice(["01", "1", "1.50"], rows),
        lambda: rng.choice(["red", "écru", "NA"], rows),
        lambda: np.full(rows, np.nan),
    ]
    kinds = rng.choice(6, rng.integers(2, 6), p=[0.3, 0.2, 0.2, 0.1, 0.15, 0.05])
    frame = pd.DataFrame({f"v{at}": makers[kind]() for at, kind in enumerate(kinds)})
    separator = rng.choice(list(",,;\t| ")).item()
    lines = frame.to_csv(
        sep=separator,
        decimal=rng.choice(list("..,")).item(),
        header=bool(rng.integers(4)),
        index=not rng.integers(4),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC]).item(),
    ).splitlines()
    for at in rng.integers(len(lines), size=rng.integers(3)):
        cells = lines[at].split(separator)
        cells[rng.integers(len(cells))] = rng.choice(ODD_CELLS)
        lines[at] = rng.choice([separator.join(cells)] * 4 + ["", separator * (len(cells) - 1)])
    options = [{}, {}, {"categorical": 1}, {"missing": "1"}, {"skip_lines": 9}, {"set_column": 1}]
    return "\n".join(lines), options[rng.integers(len(options))]


def outcome(path, options):
    try:
        data = read_dataset(path, **options)
        fitted = data.preprocessor().fit(data.X)
        later = read_samples(path, fitted, skip_lines=options.get("skip_lines"))
    except DataError as error:
        return str(error)
    rows = [np.vstack(X) if isinstance(X, list) else X.to_numpy() for X in (data.X, later.X)]
    return repr(
        [data.schema, data.notes, later.notes, data.y.tolist(), *map(np.ndarray.tolist, rows)]
    )


@pytest.mark.parametrize("seed", range(2))
def test_same_table_notes_and_errors(seed, write, monkeypatch):
    rng, taken = np.random.default_rng(seed), 0
    monkeypatch.setattr(bulk, "CHUNK_CELLS", 80)
    for _ in range(40):
        content, options = random_file(rng)
        path = write(content)
        monkeypatch.setattr(bulk, "MIN_LINES", 10**9)
        expected = outcome(path, options)
        monkeypatch.setattr(bulk, "MIN_LINES", 0)
        assert outcome(path, options) == expected, content
        if expected.startswith("["):
            taken += bool(read_table(path, ReadOptions(**options), ()).written)
    assert taken >= 8


def test_numbers_are_exact_and_totals_are_seen(write):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3)) * 10.0 ** rng.integers(-30, 30, (2000, 3))
    rows = (f"{a!r},{b:.18e},{c:.40e},k{at % 2}\n" for at, (a, b, c) in enumerate(X.tolist()))
    path = write(f"a,b,c,y\n{''.join(rows)}{X[:, 0].sum()},,,Total\n")
    assert read_table(path, ReadOptions(), ()).written.keys() == {"a", "b", "c"}
    assert_array_equal(read_dataset(path).X, X)

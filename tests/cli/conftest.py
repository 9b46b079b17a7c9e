import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from tsvmopt.cli import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.fixture
def tsvmopt(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        code = main([str(word) for word in words])
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture
def table(tmp_path):
    """Two overlapping classes on features of very different scales, saved as data.csv."""
    rng = np.random.default_rng(0)
    kind = np.repeat(["no", "yes"], 30)
    X = (rng.normal(size=(60, 2)) + (kind == "yes")[:, None]) * [0.5, 40]
    frame = pd.DataFrame({"small": X[:, 0], "large": X[:, 1], "kind": kind})
    frame.to_csv(tmp_path / "data.csv", index=False)
    return frame

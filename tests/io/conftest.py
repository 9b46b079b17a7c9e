import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def mixed():
    """A table with numbers, categories, accents and gaps."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "größe": rng.normal(size=30).round(2),
            "net weight": rng.normal(0, 3000, 30).round(1),
            "city": rng.choice(["Zürich", "Köln", "São Paulo"], 30),
            "visits": rng.integers(0, 9, 30),
            "Outcome": rng.choice(["yes", "no"], 30),
        }
    )
    frame.loc[3, "größe"] = frame.loc[5, "city"] = np.nan
    return frame


@pytest.fixture
def numeric():
    """Features with some zeros, and labels of -1 and 1."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(24, 4)).round(6) * (rng.random((24, 4)) < 0.8)
    return X, np.where(X[:, 0] > 0, 1, -1)

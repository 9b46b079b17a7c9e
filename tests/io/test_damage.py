"""Seeded properties: any table comes back as saved, and damage gives our error or no lie."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from tsvmopt.io import DataError, read_dataset


def random_table(rng):
    rows = rng.integers(12, 40)
    makers = [
        lambda: rng.normal(size=rows) * 10.0 ** rng.integers(-12, 12),
        lambda: rng.normal(size=rows).round(2),
        lambda: rng.integers(-3, 9, rows).astype(float),
        lambda: rng.permutation(np.resize(["red", "pale blue", "écru, dull", "a;b"], rows)),
    ]
    kinds = [1, *rng.integers(4, size=rng.integers(0, 5))]
    columns = {f"v{at}": makers[kind]() for at, kind in enumerate(kinds)}
    return pd.DataFrame(columns | {"y": rng.permutation(np.resize(["up", "down"], rows))})


def assert_holds(data, frame):
    assert data.X.to_numpy().tolist() == frame.iloc[:, :-1].to_numpy().tolist()
    assert data.y.tolist() == frame["y"].tolist()


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_styles_comes_back(seed, write):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        frame = random_table(rng)
        header = bool(rng.integers(2))
        content = frame.to_csv(
            sep=rng.choice(list(",;\t| ")).item(),
            decimal=rng.choice(list(".,")).item(),
            lineterminator=rng.choice(["\n", "\r\n", "\n\n"]).item(),
            header=header,
            index=bool(rng.integers(2)),
        )
        title = "Results\n" * rng.integers(2)
        encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        path = write((title + content).encode(encoding))
        assert_holds(read_dataset(path), frame)


@pytest.mark.parametrize("separator", ",; ")
@pytest.mark.parametrize("header", [True, False])
def test_a_row_that_lost_or_gained_a_value_is_refused(separator, header, numeric, write):
    lines = pd.DataFrame(numeric[0], columns=list("abcd")).to_csv(index=False, header=header)
    rows = [line.split(",") for line in lines.splitlines()]
    for at in (int(header), 2, 11, len(rows) - 1):
        for damaged in (rows[at][:1], rows[at][:-1], [*rows[at], "7"]):
            content = "\n".join(map(separator.join, [*rows[:at], damaged, *rows[at + 1 :]]))
            with pytest.raises(DataError, match=f"line {at + 1} has"):
                read_dataset(write(content))


def saved(suffix, X, y):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
    stream = BytesIO()
    match suffix:
        case "csv":
            frame.to_csv(stream, index=False)
        case "arff":
            stream.write(b"@relation r\n")
            stream.writelines(f"@attribute {name} real\n".encode() for name in frame)
            stream.write(b"@data\n" + frame.to_csv(index=False, header=False).encode())
        case "svm":
            dump_svmlight_file(X, y, stream, zero_based=False)
        case "xlsx":
            frame.to_excel(stream, index=False)
        case "parquet":
            pytest.importorskip("pyarrow")
            frame.to_parquet(stream)
        case "npy":
            np.save(stream, frame.to_numpy())
        case "npz":
            np.savez(stream, X=X, y=y)
    return stream.getvalue()


def damaged(content, rng):
    at, length = rng.integers(len(content)), rng.integers(1, 9)
    noise = (
        rng.bytes(length) if rng.integers(2) else bytes(rng.choice(list(b'",;\n 1:?'), 1).tolist())
    )
    return [
        content[:at],
        content[:at] + noise + content[at:],
        content[:at] + noise + content[at + len(noise) :],
        content[:at] + content[at + length :],
    ][rng.integers(4)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", ["csv", "arff", "svm", "xlsx", "parquet", "npy", "npz"])
def test_damaged_bytes_give_our_error_or_a_usable_table(suffix, numeric, write):
    X, y = numeric
    content, rng, refused = saved(suffix, X, y), np.random.default_rng(0), 0
    for _ in range(60):
        try:
            data = read_dataset(write(damaged(content, rng), f"data.{suffix}"))
        except DataError:
            refused += 1
            continue
        read = data.preprocessor().fit_transform(data.X)
        assert read.shape[0] == len(data.y)
        assert np.isfinite(read.data if sparse.issparse(read) else read).all()
        if suffix in ("xlsx", "npz"):  # these carry checksums
            assert_array_equal(read, X)
            assert_array_equal(data.y, y)
        elif suffix in ("csv", "arff"):  # a changed digit cannot be seen, but it spoils one row
            assert sum(row not in X.tolist() for row in read.tolist()) <= 1
    assert refused >= 10


def test_damaged_matlab_files(numeric, write):
    stream = BytesIO()
    savemat(stream, {"X": numeric[0]})
    content = stream.getvalue()
    type_code = content.index(numeric[0].tobytes("F")) - 8
    crashes_scipy = content[:type_code] + b"\0" + content[type_code + 1 :]
    for broken in (content[:50], content[:-50], crashes_scipy):
        with pytest.raises(DataError, match="damaged"):
            read_dataset(write(broken, "data.mat"))

"""Each saved form of a table gives the rows and features that were saved."""

import bz2
import csv
import gzip
import unicodedata

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file, load_wine

from tsvmopt.io import DataError, formats, read_dataset, read_samples


def text(frame, **style):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | style)


def with_line(frame, position, line):
    lines = text(frame).splitlines()
    lines.insert(position, line)
    return "\n".join(lines)


def arff(frame):
    header = """% a comment
        @RELATION shops
        @attribute größe real
        @attribute 'net weight' NUMERIC
        @attribute city {Zürich, Köln, 'São Paulo'}
        @attribute visits integer [0, 8]
        @attribute Outcome{yes,no}
        @data
    """
    return header + text(frame, header=False, na_rep="?").replace("São Paulo", "'São Paulo'")


def grouped_thousands(frame, **style):
    weights = frame["net weight"].map("{:,.1f}".format)
    return text(frame.assign(**{"net weight": weights}), **style)


TEXT_FORMS = {
    "clean": text,
    "tabs": lambda f: text(f, sep="\t"),
    "bars": lambda f: text(f, sep="|"),
    "spaces": lambda f: text(f, sep=" ", na_rep="?").replace(" -", "   -"),
    "decimal commas": lambda f: text(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: text(f, decimal=","),
    "thousands commas": grouped_thousands,
    "thousands points": lambda f: grouped_thousands(f, sep=";").translate(
        str.maketrans(",.", ".,")
    ),
    "windows line ends": lambda f: text(f, lineterminator="\r\n"),
    "mac line ends": lambda f: text(f, lineterminator="\r"),
    "byte-order mark": lambda f: text(f).encode("utf-8-sig"),
    "utf-16": lambda f: text(f, sep="\t").encode("utf-16"),
    "windows-1252": lambda f: text(f).encode("cp1252"),
    "separate accents": lambda f: unicodedata.normalize("NFD", text(f)),
    "no header": lambda f: text(f, header=False),
    "no header, decimal commas": lambda f: text(f, header=False, sep=";", decimal=","),
    "title": lambda f: "Shops of 2024\n\n" + text(f),
    "title, no header": lambda f: "Shops of 2024\n" + text(f, header=False),
    "padded title": lambda f: "Shops,,,,\nRows,30,,,\n,,,,\n" + text(f),
    "title with commas": lambda f: "Shops, all of them, 2024\n" + text(f, sep=";", decimal=","),
    "group names": lambda f: "Measured,,Other,,\n" + text(f),
    "separator line": lambda f: "sep=;\n" + text(f, sep=";"),
    "empty rows": lambda f: with_line(f, 4, "\n,,,,\n  ") + "\n\n,,,,\n",
    "totals": lambda f: with_line(f, 99, f",,Total,{f.visits.sum()},all"),
    "trailing separators": lambda f: text(f, lineterminator=",\n"),
    "trailing separators on data": lambda f: text(f, lineterminator=",\n").replace(",\n", "\n", 1),
    "spaces after commas": lambda f: text(f).replace(",", ", "),
    "all quoted": lambda f: text(f, quoting=csv.QUOTE_ALL),
    "NA": lambda f: text(f, na_rep="NA"),
    "typographic minus": lambda f: text(f).replace("-", "\N{MINUS SIGN}"),
    "pandas index": lambda f: text(f, index=True),
    "shuffled pandas index": lambda f: text(f.set_axis(f.index * 7 % 31), index=True),
    "pandas index, saved twice": lambda f: text(f.reset_index(names="Unnamed: 0"), index=True),
    "row numbers, no header": lambda f: text(f, index=True, header=False),
    "R write.table": lambda f: text(f, index=True, index_label=False, sep=" ", na_rep="NA"),
    "arff": arff,
}


def assert_reads_as(path, frame, **options):
    data = read_dataset(path, **options)
    expected = frame.drop(columns="Outcome").astype({"visits": float})
    pd.testing.assert_frame_equal(
        data.X.set_axis(expected.columns, axis=1).fillna(np.nan), expected
    )
    assert data.y.tolist() == frame["Outcome"].tolist()
    assert data.task == "classification"
    fitted = data.preprocessor().fit(data.X)
    assert_array_equal(fitted.transform(read_samples(path, fitted).X), fitted.transform(data.X))
    return data


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_forms(form, mixed, write):
    data = assert_reads_as(write(TEXT_FORMS[form](mixed)), mixed)
    if "no header" not in form:
        assert data.feature_names == list(mixed.columns[:-1])


@pytest.mark.parametrize("target", ["outcome", "OUTCOME", " Outcome ", 1, "-5"])
def test_target_by_any_case_or_position(target, mixed, write):
    moved = mixed[["Outcome", *mixed.columns[:-1]]]
    assert_reads_as(write(text(moved)), mixed, target=target)


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("BZ2", bz2.compress)])
def test_compressed(suffix, pack, mixed, write, monkeypatch):
    path = write(pack(text(mixed).encode()), f"data.csv.{suffix}")
    assert_reads_as(path, mixed)
    monkeypatch.setattr(formats, "MAX_BYTES", path.stat().st_size + 1)
    with pytest.raises(DataError, match="limit"):
        read_dataset(path)


@pytest.mark.parametrize(
    ("encoding", "name", "labels"),
    [
        ("gbk", "长度", ["甲", "乙"]),
        ("gbk", "x1", ["是", "否"]),
        ("cp1251", "длина", ["да", "нет"]),
    ],
)
def test_another_encoding_must_be_named(write, encoding, name, labels):
    path = write(f"{name},y\n1.5,{labels[0]}\n2.5,{labels[1]}\n".encode(encoding))
    with pytest.raises(DataError, match="--encoding"):
        read_dataset(path)
    data = read_dataset(path, encoding=encoding)
    assert (data.feature_names, data.y.tolist()) == ([name], labels)


@pytest.mark.parametrize("rows", [3, 40])
def test_utf8_is_never_taken_for_windows_1252(write, rows):
    for *names, yes, no in (["Þórður", "宽度", "℃", "é", "①"], ["(mm)", "нет", "乙", "℃", "à"]):
        lines = [f"{at * 0.37:.2f},{at % 7},{[yes, no][at % 2]}\n" for at in range(rows)]
        data = read_dataset(write(",".join(names) + "\n" + "".join(lines)))
        assert (data.feature_names, set(data.y)) == (names[:2], {yes, no})


def test_a_comma_that_may_be_a_separator_or_a_decimal_mark(write):
    path = write("0,5 up\n1,5 down\n2,25 up\n")
    with pytest.raises(DataError, match="--separator space"):
        read_dataset(path)
    assert read_dataset(path, separator="space").X["column_1"].tolist() == [0.5, 1.5, 2.25]


def test_no_break_spaces_and_full_width_letters_make_no_new_category(write):
    data = read_dataset(
        write("city,y\nLe Mans,no\nLe\xa0Mans,\uff4e\uff4f\nBern,yes\n"), header=True
    )
    assert (set(data.X["city"]), set(data.y)) == ({"Le Mans", "Bern"}, {"no", "yes"})


def test_a_constant_last_column_is_not_taken_for_the_target(mixed, write):
    with pytest.raises(DataError, match=r"'seen', holds only one value.*--target"):
        read_dataset(write(mixed.assign(seen="yes").to_csv(index=False)))


def test_workbook(mixed, tmp_path):
    path = tmp_path / "data.XLSX"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="Cover", index=False, header=False)
        mixed.to_excel(book, sheet_name="Shops", startrow=3, startcol=2)
        book.sheets["Shops"]["A1"] = "Shops of 2024"
    assert_reads_as(path, mixed)


def test_workbook_with_two_tables(mixed, tmp_path):
    path = tmp_path / "data.xlsx"
    with pd.ExcelWriter(path) as book:
        mixed.to_excel(book, sheet_name="Train", index=False)
        mixed[:12].to_excel(book, sheet_name="Test", index=False)
    with pytest.raises(DataError, match=r"'Train', 'Test'.*--sheet"):
        read_dataset(path)
    assert read_dataset(path, sheet="test").n_samples == 12


def test_parquet(mixed, tmp_path):
    pytest.importorskip("pyarrow")
    stored = mixed.astype({"city": "category", "visits": "Int64"})
    stored.insert(0, "when", pd.date_range("2024-01-01", periods=30))
    stored.to_parquet(tmp_path / "data.parquet")
    assert_reads_as(tmp_path / "data.parquet", mixed)


def test_parquet_without_pyarrow(write, monkeypatch):
    monkeypatch.setattr(formats, "find_spec", lambda name: None)
    with pytest.raises(DataError, match=r"pip install 'tsvmopt\[parquet\]'"):
        read_dataset(write("PAR1", "data.parquet"))


def joined(X, y):
    return np.column_stack([X, y])


def uneven_tabs(path, X, y):
    path.write_text(
        text(pd.DataFrame(joined(X, y)), sep="\t", header=False).replace("\t-", "\t\t-")
    )


NUMERIC_FORMS = {
    "savetxt.txt": lambda p, X, y: np.savetxt(p, joined(X, y)),
    "savetxt_header.txt": lambda p, X, y: np.savetxt(p, joined(X, y), header="a b c d y"),
    "aligned.data": lambda p, X, y: np.savetxt(p, joined(X, y), "%12.6f"),
    "uneven_tabs.txt": uneven_tabs,
    "numbered_header.csv": lambda p, X, y: pd.DataFrame(joined(X, y)).to_csv(p),
    "matrix.npy": lambda p, X, y: np.save(p, joined(X, y)),
    "records.npy": lambda p, X, y: np.save(p, np.rec.fromarrays([*X.T, y])),
    "pair.npz": lambda p, X, y: np.savez_compressed(p, X, y),
    "matrix.mat": lambda p, X, y: savemat(p, {"data": joined(X, y)}),
    "pair.mat": lambda p, X, y: savemat(p, {"A": X, "d": y[:, None], "c": 1}, do_compression=True),
    "transposed.mat": lambda p, X, y: savemat(p, {"X": X.T, "Y": y}),
    "struct.mat": lambda p, X, y: savemat(p, {"set": {"fea": X, "gnd": y}}),
    "sparse.mat": lambda p, X, y: savemat(p, {"X": sparse.csc_matrix(X), "y": y}),
    "one_based": lambda p, X, y: dump_svmlight_file(X, y, str(p), zero_based=False),
    "zero_based.txt": lambda p, X, y: dump_svmlight_file(X, y, str(p), comment="saved"),
}


@pytest.mark.parametrize("name", NUMERIC_FORMS)
def test_numeric_forms(name, numeric, tmp_path):
    X, y = numeric
    NUMERIC_FORMS[name](tmp_path / name, X, y)
    data = read_dataset(tmp_path / name)
    fitted = data.preprocessor().fit(data.X)
    assert_array_equal(fitted.transform(data.X), X)
    assert_array_equal(data.y, y, strict=True)
    assert_array_equal(read_samples(tmp_path / name, fitted).X, X)


@pytest.mark.parametrize("dtype", [object, str], ids=["cell array", "char matrix"])
def test_matlab_text_labels(dtype, numeric, tmp_path):
    X, y = numeric
    labels = np.where(y > 0, "setosa", "virginica")
    savemat(tmp_path / "iris.mat", {"meas": X, "species": labels.astype(dtype)})
    assert_array_equal(read_dataset(tmp_path / "iris.mat").y, labels)


def test_matlab_file_with_two_sets(numeric, tmp_path):
    X, y = numeric
    savemat(tmp_path / "a.mat", {"Xtrain": X, "ytrain": y, "Xtest": X[:9], "ytest": y[:9]})
    with pytest.raises(DataError, match="--variable"):
        read_dataset(tmp_path / "a.mat")
    assert_array_equal(read_dataset(tmp_path / "a.mat", variable="Xtest").y, y[:9])


def test_pickled_arrays_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}, 1]], dtype=object))
    with pytest.raises(DataError, match="numbers or strings"):
        read_dataset(tmp_path / "a.npy")


def test_wide_libsvm_stays_sparse(write):
    data = read_dataset(write("+1 2:0.5 50000:2\n-1 1:3\n-1\n", "wide"))
    assert sparse.issparse(data.X)
    assert dict(data.X.todok().items()) == {(0, 1): 0.5, (0, 49999): 2, (1, 0): 3}
    fitted = data.preprocessor().fit(data.X)
    later = fitted.transform(read_samples(write("1 2:7 60000:1\n", "later"), fitted).X)
    assert (later.shape, dict(later.todok().items())) == ((1, 50000), {(0, 1): 7})


def test_built_in_sets_yield_to_files(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = load_wine(return_X_y=True)
    assert_array_equal(read_dataset("wine").X, X)
    assert_array_equal(read_dataset("wine").y, y)
    assert read_dataset("diabetes").task == "regression"
    write("x,y\n0.5,a\n1.5,b\n", "wine")
    assert read_dataset("wine").n_samples == 2

"""Roles and types of columns, and the message for each file that can be read in two ways."""

import numpy as np
import pandas as pd
import pytest

from tsvmopt.io import DataError, ReadOptions, read_dataset

ROWS = np.arange(40)


@pytest.fixture
def table(write):
    """Write the given columns in front of a plain feature and target."""

    def table(header=True, **columns):
        plain = {"x": np.sin(ROWS).round(4), "y": np.array(["a", "b"])[ROWS % 2]}
        rest = {name: values for name, values in plain.items() if name not in columns}
        frame = pd.DataFrame({"x": plain["x"]} | columns if "y" in columns else columns | rest)
        return write(frame.to_csv(index=False, header=header))

    return table


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("PassengerId", ROWS * 7 % 41),
        ("patient id", ROWS // 4),
        ("Sample code number", 1000 + ROWS * 7 % 41),
        ("n", ROWS + 1),
        ("who", [f"person {row}" for row in ROWS]),
        ("when", [f"{row % 5 + 1:02}.01.2024" for row in ROWS]),
        ("when", [f"Jan {row % 5 + 1}, 2024" for row in ROWS]),
        ("when", [f"2024-01-01 10:{row % 5:02}:00" for row in ROWS]),
        ("date", 45300 + ROWS),
    ],
)
def test_identifiers_and_dates_are_left_out_unless_kept(name, values, table):
    path = table(**{name: values})
    data = read_dataset(path)
    assert data.feature_names == ["x"]
    assert any(f"Left out '{name}'" in note and "--keep" in note for note in data.notes)
    assert read_dataset(path, keep=name).feature_names == [name, "x"]


@pytest.mark.parametrize(
    ("name", "values"),
    [("income", 30000 + 977 * ROWS), ("acid", ROWS % 7), ("id", ROWS / 8), ("time", ROWS * 3)],
)
def test_features_that_resemble_identifiers_stay(name, values, table):
    assert read_dataset(table(**{name: values})).X[name].tolist() == values.tolist()


@pytest.mark.parametrize(
    ("values", "task", "first"),
    [
        (ROWS % 2 == 0, "classification", "True"),
        (ROWS % 3 * 1.0, "classification", 0),
        (ROWS % 2 + 0.5, "classification", "0.5"),
        (np.array(["1a", "2b"])[ROWS % 2], "classification", "1a"),
        (np.array(["None", "Mild"])[ROWS % 2], "classification", "None"),
        (np.array(["1_1", "11", "b", "c"])[ROWS % 4], "classification", "1_1"),
        (ROWS / 8, "regression", 0.0),
        (ROWS**2, "regression", 0.0),
    ],
)
def test_task_is_inferred_and_stated(values, task, first, table):
    data = read_dataset(table(y=values))
    assert (data.task, data.y[0].item(), type(data.y[0].item())) == (task, first, type(first))
    assert any(task in note for note in data.notes)


def test_rows_without_a_target_are_reported(write):
    data = read_dataset(write("x,y\n1.5,a\n2.5,\n3.5,b\n4.5,?\n"))
    assert data.X["x"].tolist() == [1.5, 3.5]
    assert "Left out 2 rows with no target, at line 3, 5." in data.notes


def test_declared_missing_values_match_as_numbers(write):
    data = read_dataset(write("x,y\n1.5,a\n-999.0,b\n"), missing=-999)
    assert data.X["x"].isna().tolist() == [False, True]


def test_clustering_needs_no_target(write):
    data = read_dataset(write("u,v\n1.5,2.5\n0.5,1.25\n"), task="clustering")
    assert (data.y, data.task, data.feature_names) == (None, "clustering", ["u", "v"])


AMBIGUOUS = [
    ("x;y\n1.234;a\n2.500;b\n", "1.234 or 1234.*--decimal", {"decimal": ","}, [1234, 2500]),
    ('x,y\n"1,234",a\n"2,500",b\n', "line 2.*--decimal", {"decimal": "."}, [1234, 2500]),
    ("x,y\n1,a\nlost,b\n3,a\n", "line 3.*--missing 'lost'", {"missing": "lost"}, [1, np.nan, 3]),
    ("x,y\ncm,kind\n1,a\n3,b\n", "--skip-lines 2", {"skip_lines": 2}, [1, 3]),
    ("x,y\n2,a\n3,b\n5more,a\n", "--categorical", {"categorical": "x"}, ["2", "3", "5more"]),
    ("x,z,y\n5%,1,a\n7%,2,b\n", "'5%'.*--categorical", {"categorical": "x"}, ["5%", "7%"]),
    ("x,y\n1,EU\n3,NA\n", "--categorical 'y' if it is a class", {"categorical": "y"}, [1, 3]),
    ("x,y\n1,Aa\n3,AA\n", "letter case.*--categorical", {"categorical": "y"}, [1, 3]),
    ("x,y\n1,EU\n3,NA\n", "--missing 'NA'", {"missing": "NA"}, [1]),
    ("x,y\n1,a\ninf,b\n", "line 3.*--missing=inf", {"missing": "inf"}, [1, np.nan]),
    ("400,410,420,430\n.1,.5,.2,1\n.3,.1,.2,0\n", "--no-header", {"header": True}, [0.1, 0.3]),
    ("label,x\na,1\nb,3\n", "--target", {"target": "label"}, [1, 3]),
    ("x,y\n5,1\n6,2\n7,3\n", "--task", {"task": "regression"}, [5, 6, 7]),
    ("x,y\n1,a\n2\n3,b\n", "line 3 has 1 value.*--skip-lines", {"skip_lines": [3]}, [1, 3]),
    ("x:y\n1.5:a\n2.5:b\n", "--separator", {"separator": ":"}, [1.5, 2.5]),
]


@pytest.mark.parametrize(("content", "message", "options", "first_feature"), AMBIGUOUS)
def test_the_named_option_settles_it(content, message, options, first_feature, write):
    with pytest.raises(DataError, match=message):
        read_dataset(write(content))
    data = read_dataset(write(content), ReadOptions(**options))
    np.testing.assert_equal(data.X.iloc[:, 0].tolist(), first_feature)


def test_unnamed_identifier_is_asked_about(table):
    path = table(header=False, code=84000 + ROWS**2)
    with pytest.raises(DataError, match=r"--drop column_1.*--keep column_1"):
        read_dataset(path)
    assert read_dataset(path, drop=1).feature_names == ["column_2"]


def test_true_groups_do_not_become_a_clustering_feature(table):
    path = table(y=ROWS % 3)
    with pytest.raises(DataError, match="--target 'y' or --no-target"):
        read_dataset(path, task="clustering")
    assert read_dataset(path, task="clustering", target="y").feature_names == ["x"]
    assert read_dataset(path, no_target=True).feature_names == ["x", "y"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("x,y\n", {}, "no rows"),
        ("x,x,y\n1,2,a\n", {}, "more than one column is named 'x'"),
        ('x,y\n1,"a\n2,b\n', {}, "line 2.*quote"),
        ('x,y\n1,"a\n2,b"\n3,a\n', {}, "line 2.*quote"),
        ("x,z,y\n1,5,2,5,a\n3,5,4,5,b\n", {}, "line 1 has 3 values"),
        ("x,y\n1,a\n2,b\n", {"target": "z"}, "--target 'z'.*'x', 'y'"),
        ("x,y\n1,a\n2,b\n", {"drop": "z"}, "--drop 'z'"),
        ("x,y\n1,a\n2,b\n", {"task": "regression"}, "'a' in column 'y'"),
        ("x,y\n1,a\n2,b\n", {"task": "ranking"}, "--task is one of"),
        ("x,y\n1,a\n2,b\n", {"encoding": "klingon"}, "--encoding"),
        (b"\x89PNG\0\0\0\x81", {}, "not text"),
        ("1 1:1 900000000:2\n", {}, "limit"),
        ("1 1:1 2:nan\n", {}, "row 1 holds NaN"),
        ("@relation r\n@attribute x real\n@attribute y {a}\n@data\n1,c\n", {}, "line 5 has 'c'"),
    ],
)
def test_bad_input_is_named(content, options, message, write):
    with pytest.raises(DataError, match=message):
        read_dataset(write(content), **options)


def test_missing_file(tmp_path):
    with pytest.raises(DataError, match=r"nothing\.csv: there is no such file"):
        read_dataset(tmp_path / "nothing.csv")


def test_sets(write):
    path = write("bag,u,v,y\nB,1,2,p\nA,3,?,n\nB,5,6,p\n")
    data = read_dataset(path, set_column="bag")
    assert (data.set_names, data.y.tolist()) == (["B", "A"], ["p", "n"])
    filled = data.preprocessor().fit_transform(data.X)
    assert [points.tolist() for points in filled] == [[[1, 2], [5, 6]], [[3, 4]]]
    with pytest.raises(DataError, match="set 'B'"):
        read_dataset(write("bag,u,y\nB,1,p\nB,2,n\n"), set_column="bag")

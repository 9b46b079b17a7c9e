"""The preprocessor, and next week's file."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import tsvmopt as tv
from tsvmopt.io import DataError, Preprocessor, read_dataset, read_samples

FITTED = """id,size,grade,paid,y
7,1.0,A,True,p
3,2.0,1,False,n
9,9.0,B,True,p
4,-999,B,True,n
"""


@pytest.fixture
def fitted(write):
    data = read_dataset(write(FITTED), missing=-999)
    return data.preprocessor().fit(data.X)


def test_folds_agree_with_scikit_learn(mixed, write):
    data = read_dataset(write(mixed.to_csv(index=False)))
    encode = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop="if_binary"))
    reference = make_column_transformer(
        (encode, ["city"]), remainder=SimpleImputer(strategy="median")
    )

    def scores(preprocessor, X):
        model = make_pipeline(preprocessor, RidgeClassifier())
        return cross_val_predict(model, X, data.y, cv=3, method="decision_function")

    expected = scores(reference, mixed.drop(columns="Outcome"))
    np.testing.assert_allclose(scores(data.preprocessor(), data.X), expected, atol=1e-9)


def test_encoded_names(fitted):
    names = ["size", "grade=1", "grade=A", "grade=B", "paid=True"]
    assert fitted.get_feature_names_out().tolist() == names


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("paid,grade,size\nFalse,A,4\n", [4, 0, 1, 0, 0]),
        ("y;PAID;note;Size;Grade\n?;FALSE;late;4,5;A\n", [4.5, 0, 1, 0, 0]),
        ("size,grade,paid,y\n4,1.0,True,\n", [4, 1, 0, 0, 1]),
        ("size,grade,paid\n-999,,NA\n", [2, 0, 0, 1, 1]),
        ("size,grade,paid\n,A,\n", [2, 0, 1, 0, 1]),
        ("12,4,A,False\n", [4, 0, 1, 0, 0]),
        ("12,4,A,False,p\n", [4, 0, 1, 0, 0]),
    ],
)
def test_the_fit_decides_columns_and_types(content, expected, fitted, write):
    assert fitted.transform(read_samples(write(content), fitted).X).tolist() == [expected]


def test_unseen_category_is_reported(fitted, write):
    samples = read_samples(write("size,grade,paid\n4,Z,True\n"), fitted)
    assert fitted.transform(samples.X).tolist() == [[4, 0, 0, 1, 1]]
    assert any("'grade'" in note and "'Z'" in note for note in samples.notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("size,paid\n4,True\n", "lack: 'grade'"),
        ("size,grade,paid\nbig,A,True\n", "line 2 has 'big' in column 'size'"),
        ("4,A\n", "2 columns and no header"),
        ("1 1:4 2:1\n", "numbers its columns"),
    ],
)
def test_unusable_file_is_named(content, message, fitted, write):
    with pytest.raises(DataError, match=message):
        read_samples(write(content), fitted)


def test_frames_are_matched_by_name(mixed):
    X = mixed.drop(columns="Outcome")
    fitted = Preprocessor().fit(X)
    assert_array_equal(fitted.transform(mixed.iloc[:, ::-1]), fitted.transform(X))
    with pytest.raises(DataError, match="lack: 'city'"):
        fitted.transform(X.drop(columns="city"))


def test_a_column_never_stands_in_for_its_other_case(write):
    data = read_dataset(write("t,T,y\n1.5,2.5,a\n0.5,3.5,b\n"))
    with pytest.raises(DataError, match="lack: 't'"):
        read_samples(write("T\n2.5\n"), data.preprocessor().fit(data.X))


@pytest.mark.parametrize("later", ["1 2:7\n", "2:7\n", "1 2:7 9:1\n"])
def test_libsvm_columns_go_by_index(later, write):
    data = read_dataset(write("1 1:1 3:2\n-1 2:5\n"))
    samples = read_samples(write(later), data.preprocessor().fit(data.X))
    assert samples.X.to_numpy().tolist() == [[0, 7, 0]]


def test_later_sets(write):
    data = read_dataset(write("bag,u,v,y\n1,1,2,p\n2,3,4,n\n"), set_column="bag")
    samples = read_samples(write("v,u,Bag\n1,2,x\n3,4,x\n"), data.preprocessor().fit(data.X))
    assert (samples.set_names, samples.X[0].tolist()) == (["x"], [[2, 1], [4, 3]])


def test_a_drop_never_shifts_the_columns_of_a_file_with_no_header(write):
    data = read_dataset(write("7,0.5,1.5,0\n9,2.5,3.5,1\n"), drop=1)
    fitted = data.preprocessor().fit(data.X)
    assert read_samples(write("8,4.5,5.5,0\n"), fitted, drop=1).X.values.tolist() == [[4.5, 5.5]]
    with pytest.raises(DataError, match="no header"):
        read_samples(write("8,0.1,4.5,5.5\n"), fitted, drop=2)


def test_a_saved_model_remembers_the_decimal_mark(write, tmp_path):
    data = read_dataset(write("x;y\n1,250;a\n2,500;b\n3,125;a\n"), decimal=",")
    tv.save(make_pipeline(data.preprocessor(), tv.LSTSVM()).fit(data.X, data.y), tmp_path / "m")
    fitted = tv.load(tmp_path / "m")[0]

    def later(text):
        return read_samples(write(text), fitted).X["x"].tolist()

    assert later("x;y\n1,750;a\n2.000;b\n") == [1.75, 2000]
    assert later("x;y\n0.5;a\n2.000;b\n") == [0.5, 2]  # the file's own evidence wins
    assert later("x,y\n2.000,b\n") == [2]
    with pytest.raises(DataError, match="--decimal"):
        later("x\ty\n2.000\tb\n")


def test_a_row_with_no_values_is_pointed_out(fitted, write):
    samples = read_samples(write("size,grade,paid\n-,?,?\n2,A,True\n"), fitted)
    assert "Every feature is missing at line 2." in samples.notes

import pandas as pd

from tsvmopt.studies.report.tables import settings_text, to_csv


def test_a_semicolon_cannot_start_a_formula_in_a_cell_of_its_own():
    text = to_csv(pd.DataFrame({"model": ["a;=1+1"], "score": [0.5]}))
    assert text == '\ufeff"model","score"\r\n"a;=1+1",0.5\r\n'


def test_the_values_of_each_plane_are_as_brief_as_shared_ones():
    params = {"c": "per_plane(1.0, 0.0009765625, 1e-05)", "gamma": 2.0**-10}
    assert settings_text(params) == "c = per_plane(1, 2^-10, 1e-05), gamma = 2^-10"

from pathlib import Path

from tsvmopt import gallery
from tsvmopt.models import catalogue
from tsvmopt.studies import ModelStudy


def test_models_lists_the_catalogue(tsvmopt):
    listed = {entry["name"]: entry["gallery"] for entry in tsvmopt("models", "--json").json}
    assert listed == dict.fromkeys(catalogue()) | gallery.families()
    assert "PinTWSVM(c=1.0, tau=0.5" in tsvmopt("models").out
    assert "0.5, in [0, 1]" in tsvmopt("models", "pintwsvm").out
    assert "Reconstructed: Peng" in tsvmopt("models", "nutwsvm").out


def test_a_printed_source_is_the_same_model(tsvmopt, table):
    Path("copy_of.py").write_text(tsvmopt("models", "npsvm", "--source").out)
    ours, copied = (
        tsvmopt("fit", "data.csv", "--model", name, "--folds", 0, "--json").json["objective"]
        for name in ("NPSVM", "copy_of.py:NPSVM")
    )
    assert ours == copied
    assert tsvmopt("models", "TBSVM", "--source").out.startswith("@tv.classifier\ndef TBSVM(")
    assert "needs a MODEL" in tsvmopt("models", "--source").err
    assert "NuTWSVM needs no path" in tsvmopt("models", "problems/nu_twsvm.py:NuTWSVM").err


def test_a_printed_pipeline_runs_from_its_file(tsvmopt, table):
    name = "RandomFeatureTWSVM"
    Path("copy_of.py").write_text(tsvmopt("models", name, "--source").out)
    ours, copied = (
        tsvmopt("fit", "data.csv", "--model", each, "--folds", 0, "--json").json["objective"]
        for each in (name, f"copy_of.py:{name}")
    )
    assert ours == copied
    assert tsvmopt("models", f"copy_of.py:{name}", "--source").out.startswith(f"def {name}(")
    study = ModelStudy("two_moons", [name, {"model": f"copy_of.py:{name}", "name": "copy"}])
    assert study.run(n_jobs=1).frame.groupby("model")["accuracy"].mean().nunique() == 1

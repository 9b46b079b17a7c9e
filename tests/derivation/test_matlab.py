"""The MATLAB function, run in Octave, gives the plane that we fit."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy.io import loadmat, savemat

import tsvmopt as tv
from tests.derivation.test_derivation_sweep import MODELS, OTHERS, derived, last_plane, varied
from tsvmopt.language.values import RowBlock, Target

RNG = np.random.default_rng(1)
LABELS = np.repeat([0, 1], [11, 13])
ROWS = RNG.normal(size=(24, 3)) + np.outer(LABELS, [1.5, -1.0, 0.5]) + 0.3
TARGETS = ROWS @ [1.0, 0.5, -1.0] + RNG.normal(size=24)
FURTHER, WEIGHTS = RNG.normal(size=(5, 3)), RNG.uniform(0.5, 2, 24)
HOSTILE = "a'); error('run');\n%{\nerror('run') 权重"


def hostile():
    def weights(X):
        return 1 + X[:, 0] ** 2

    def declaration(f, end, quadprog, *, ones=0.7, 权重=1.3, Q=0.4):
        shift = tv.variable(HOSTILE)
        margin = tv.hinge(shift + f(quadprog), weights=quadprog.compute(weights), name=HOSTILE)
        return ones * tv.square(f(end)) + 权重 * tv.square(f.coef) + margin - Q * shift

    declaration.__name__ = weights.__name__ = HOSTILE
    return tv.classifier(declaration)()


RBF = {"kernel": "rbf", "gamma": 0.8}
CASES = {
    **{name: (varied(name), None) for name in MODELS},
    **{
        f"{name}-rbf": (varied(name, **RBF), {"plane": last_plane(MODELS[name])}) for name in MODELS
    },
    **{name: (case.varied("linear"), None) for name, case in OTHERS.items()},
    **{
        f"{name}-rbf": (case.varied("rbf"), {"plane": 0})
        for name, case in OTHERS.items()
        if "rbf" in case.kernels
    },
    "second plane": (varied("NPSVM", c_own=tv.per_plane(0.4, 0.7)), {"of_two": 1}),
    "scale": (varied("TBSVM", kernel="rbf"), {}),
    "gamma by plane": (varied("TBSVM", kernel="rbf", gamma=tv.per_plane(0.3, 0.9)), {"of_two": 1}),
    "MultiViewTWSVM-second": (OTHERS["MultiViewTWSVM"].varied("linear"), {"of_two": 1}),
    "PrivilegedTWSVM-second": (OTHERS["PrivilegedTWSVM"].varied("linear"), {"of_two": 1}),
    "poly": (varied("TBSVM", kernel="poly", gamma="auto", degree=2), {}),
    "landmarks": (varied("TBSVM", **RBF, landmarks=FURTHER), {}),
    "rkhs on landmarks": (varied("SVR", **RBF, landmarks=FURTHER), {}),
    "standardised": (varied("TBSVM", standardize=True), {}),
    "standardised w and b": (varied("SVM", standardize=True), {}),
    "standardised kernel": (varied("TBSVM", kernel="rbf", standardize=True), {}),
    "weighted": (varied("PTSVM"), {"weighted": True}),
    "weighted kernel": (varied("TPMSVM", **RBF), {"weighted": True}),
    "no ridge": (varied("TWSVM", ridge=0.0), {}),
    "Wolfe": (varied("TSVR"), {"eliminate": False}),
    "hostile": (hostile(), {"symbols": {"alpha": HOSTILE}}),
}
NO_QP = "not convex|eigenproblem|conic|conjugate"


def problems(name):
    model, options = CASES[name]
    if case := OTHERS.get(name.partition("-")[0]):
        return model.problems(case.data.X, case.data.y, **case.data.fit)
    y = TARGETS if model.__sklearn_tags__().estimator_type == "regressor" else LABELS
    weights = WEIGHTS if options and options.get("weighted") else None
    further = dict.fromkeys(model.declaration.further_blocks, FURTHER)
    return model.problems(ROWS, y, weights, **further)


def prepared(name):
    """The function's text, its arguments, and the plane that it should return."""
    model, given = CASES[name]
    options = dict(given or {})
    plane = options.pop("of_two", options.get("plane", 0))
    if name.endswith("-rbf"):  # a refusal needs no second derivation
        derived(name.removesuffix("-rbf")).matlab()
    derivation = derived(name) if given is None else tv.derive(model, **options)
    text = derivation.matlab(plane)
    # The first problem that is derived is that of the smaller class, for a model that asks.
    problem = problems(name)[1 - plane if name.startswith("ReducedUniversum") else plane]
    trace, binding = problem.source
    arguments = []
    for each in trace.arguments:
        if isinstance(each, RowBlock):
            block = binding.blocks[each.name]
            rows = ROWS[block.features.index] if model.standardize else block.inputs
            arguments.append(block.features.matrix() if hasattr(model, "directions") else rows)
        elif isinstance(each, Target):
            arguments.append(binding.blocks[each.rows.name].target)
    arguments += [x if isinstance(x, int | float) else [] for x in binding.params.values()]
    inputs = derivation.matlab_inputs(problem, plane=plane)
    names = re.search(r"\((.*)\)", text)[1].split(", ")[len(arguments) :]
    arguments += [inputs.get(name, FURTHER) for name in names]  # or else the landmarks
    expected = tv.solve(problem, tol=1e-11).coef
    if model.standardize and model.kernel == "linear":
        w = expected[:-1] / ROWS.std(axis=0)
        expected = np.append(w, expected[-1] - ROWS.mean(axis=0) @ w)
    if model.kernel != "linear" and (basis := re.search(r"training = (.*);\nC = .?train", text)):
        indices = [binding.blocks[x].features.index for x in re.findall(r"\w+", basis[1])]
        planes = expected.reshape(len(trace.planes), -1)
        order = np.concatenate([np.arange(planes.shape[1] - 1)[each] for each in indices])
        expected = planes[:, np.r_[order, len(order) : planes.shape[1]]].ravel()
    return text, arguments, expected


@pytest.fixture(scope="module")
def planes(tmp_path_factory):
    """For each case: Octave's plane and ours, or the reason why there is none. One process."""
    if not shutil.which("octave"):
        pytest.skip("Octave is not installed")
    folder, found, script = tmp_path_factory.mktemp("octave"), {}, ["pkg load optim"]
    for number, name in enumerate(CASES):
        try:
            text, arguments, found[name] = prepared(name)
        except ValueError as error:
            found[name] = error
            continue
        (own := folder / str(number)).mkdir()
        function = re.match(r"function u = (\w+)\(", text)[1]
        (own / f"{function}.m").write_text(text, encoding="ascii")
        savemat(own / "in.mat", {f"a{i}": np.asarray(x, float) for i, x in enumerate(arguments)})
        call = f"{function}({', '.join(f'a{i}' for i in range(len(arguments)))})"
        script += [f"cd {number}; clear; clear functions; load in.mat"]
        script += [f"try, u = {call}; catch e, u = e.message; end; save -v7 out.mat u; cd .."]
    (folder / "all_cases.m").write_text("\n".join(script))
    command = ["octave", "--no-gui", "--norc", "--quiet", "all_cases.m"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=250)
    if "package optim is not installed" in run.stderr:
        pytest.skip("Octave's optim package is not installed")
    assert run.returncode == 0, run.stderr
    for number, name in enumerate(CASES):
        if not isinstance(found[name], ValueError):
            found[name] = loadmat(folder / str(number) / "out.mat")["u"].ravel(), found[name]
    return found


@pytest.mark.parametrize("name", CASES)
def test_octave_gives_our_plane_or_the_model_has_no_qp_dual(name, planes):
    if isinstance(planes[name], ValueError):
        assert re.search(f"has no MATLAB form: .*({NO_QP})", str(planes[name]))
        problem = problems(name)[0]
        assert not (problem.convex and all(term.loss.piecewise for term in problem.terms))
        return
    theirs, ours = planes[name]
    assert theirs.dtype == float, theirs[0]
    np.testing.assert_allclose(theirs, ours, atol=1e-5, rtol=0)


def test_the_function_reads_like_the_derivation():
    text = tv.derive(tv.TBSVM(c=2.0)).matlab()
    assert text.startswith("function u = TBSVM(own, rest, c, ridge)\n")
    for line in ["if nargin < 3, c = 2.0; end", "M = H' * H + ridge * eye(size(H, 2));"]:
        assert line in text.splitlines()
    assert "Q = G * (M \\ G');" in text and len(text.splitlines()) < 30


def test_names_stay_text():
    text = tv.derive(hostile(), symbols={"alpha": HOSTILE}).matlab()
    code = [line for line in text.splitlines() if not line.startswith("% ")]
    assert text.isascii() and not re.search(r"'run'|%\{", "\n".join(code))


@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        (tv.TBSVM(kernel=lambda X, Z: X @ Z.T), {}, "Python function"),
        (tv.TBSVM(kernel="rbf"), {"weighted": True}, "give gamma as a number"),
    ],
)
def test_what_matlab_cannot_compute_is_refused(model, options, reason):
    with pytest.raises(ValueError, match=reason):
        tv.derive(model, **options).matlab()

"""The one estimator: a declaration, with a feature map, a scheme and a rule."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import cloudpickle
import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from tsvmopt.features import RowFeatures
from tsvmopt.features.composite import KernelPerPlane
from tsvmopt.features.kernel_planes import support
from tsvmopt.features.kernels import PRECOMPUTED
from tsvmopt.features.side_data import SideFeatures
from tsvmopt.language import Declaration, DeclarationError, Problem
from tsvmopt.language.subset import Index, chunks, dense
from tsvmopt.losses import Vector
from tsvmopt.solvers import SolveError
from tsvmopt.templates.degeneracy import DegeneratePlaneWarning, extreme_scale
from tsvmopt.templates.plane_scores import as_data
from tsvmopt.templates.preparation import prepare
from tsvmopt.templates.rule import FittedPlanes, Rule, SampleInputs
from tsvmopt.templates.scheme import Scheme, Solved
from tsvmopt.templates.solving import Fit, SolveOptions
from tsvmopt.templates.training import Training

_FAR_OFF = 1e-4


@dataclass(frozen=True)
class Template:
    """The parts of an estimator, with the defaults of their parameters."""

    scheme: Scheme
    rule: Any
    features: RowFeatures
    options: SolveOptions
    side: SideFeatures | None = None

    def parameters(self) -> dict[str, Any]:
        rule = {"rule": self.rule} if len(self.scheme.rules) > 1 else {}
        parts = (
            self.scheme.parameters(),
            rule,
            self.features.parameters(),
            self.side.parameters() if self.side else {},
            self.options.parameters(),
        )
        return {name: value for part in parts for name, value in part.items()}


class Estimator(BaseEstimator):
    """`tv.template` makes a subclass of this for each declaration."""

    declaration: ClassVar[Declaration]
    _template: ClassVar[Template]

    if TYPE_CHECKING:  # the parameters are set by a constructor that is made at run time

        def __getattr__(self, name: str) -> Any: ...

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **blocks: Any) -> Self:
        """`blocks` gives any further row blocks and side data that the declaration names."""
        scheme, fit = checked_parts(self)
        training = prepare(self, scheme, fit, X, y, sample_weight, blocks)
        adopt(self, scheme, fit, training, scheme.solve(training, fit))
        return self

    def problems(
        self, X: Any, y: Any = None, sample_weight: Any = None, **blocks: Any
    ) -> list[Problem]:
        """The problems that `fit` would solve, in the order of `solutions_`.

        A clusterer's depend on its last round, so it clusters `X` to find them.
        """
        scheme, fit = checked_parts(model := clone(self))
        training = prepare(model, scheme, fit, X, y, sample_weight, blocks)
        return list(scheme.problems(training, fit))

    def plane_values(self, X: Any) -> Vector:
        """`f(x)`, with a row for each sample and a column for each plane."""
        check_is_fitted(self)
        return self.features_.values(self.features_.read(self, X), vars(self)["planes_"])

    @property
    def planes_(self) -> Vector:
        """A row `(w, b)` for each plane. The model may keep them as a sparse table."""
        check_is_fitted(self)
        return dense(vars(self)["planes_"])

    @planes_.setter
    def planes_(self, planes: Vector) -> None:
        self.__dict__["planes_"] = self.features_.compact(planes)

    @property
    def coef_(self) -> Vector:
        """A linear model's `w` for each plane, in the units of the data.

        With views or tasks, there is a row for each of them within each plane.
        """
        check_is_fitted(self)
        return self.features_.in_user_units(self.planes_)[0]

    @property
    def intercept_(self) -> Vector:
        check_is_fitted(self)
        return self.features_.in_user_units(self.planes_)[1]

    @property
    def selected_features_(self) -> Index:
        """The positions of the features that a linear model reads, in any plane."""
        return np.flatnonzero(self.coef_.reshape(-1, self.n_features_in_).any(axis=0))

    @property
    def directions_(self) -> Vector:
        """A kernel's basis rows, or the sampling points of sets, in the order of `f.w`."""
        return dense(self._basis())

    @property
    def support_(self) -> Index:
        """The positions of the `directions_` that have a coefficient in any plane."""
        self._basis()
        return support(vars(self)["planes_"])

    def _basis(self) -> Any:
        check_is_fitted(self)
        if self.features_.basis is None and self.features_.n_basis:
            raise AttributeError("the model has several bases; see each of features_.maps")
        if self.features_.basis is None:
            raise AttributeError("a linear model of rows has no basis; see selected_features_")
        return self.features_.basis

    def _apply(
        self, X: Any, decide: Callable[[Any, Vector, SampleInputs], np.ndarray]
    ) -> np.ndarray:
        """`decide(rule, values, samples)` in chunks of rows, since there may be many planes."""
        check_is_fitted(self)
        features, planes = (
            self.features_,
            self.rule_.planes_on(self.features_, vars(self)["planes_"]),
        )

        def of(rows: Any) -> np.ndarray:
            values = features.values(rows, planes)
            return decide(
                self.rule_, values, SampleInputs(features, lambda i: features.inputs(rows[i]))
            )

        X = features.read(self, X)
        # Each chunk reads all of a sparse table, so its values may take as much memory.
        least = max(256, getattr(planes, "nnz", 0) // planes.shape[0])
        return np.concatenate([of(X[part]) for part in chunks(X.shape[0], planes.shape[0], least)])

    def _predict(self, X: Any) -> np.ndarray:
        return self._apply(X, lambda rule, values, samples: rule.predict(values, samples))

    def get_metadata_routing(self) -> Any:
        """Further rows and side data are always wanted, unless `set_fit_request` says otherwise."""
        routing = super().get_metadata_routing()
        for name in (*self.declaration.further_blocks, *self.declaration.side_data):
            if routing.fit.requests.get(name) is None:
                routing.fit.add_request(param=name, alias=True)
        return routing

    def __sklearn_is_fitted__(self) -> bool:
        return "planes_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        features = self._template.features if hasattr(self, "_template") else RowFeatures
        for name, value in features.input_tags.items():
            setattr(tags.input_tags, name, value)
        if isinstance(kernel := vars(self).get("kernel"), str) and kernel == PRECOMPUTED:
            tags.input_tags.pairwise, tags.input_tags.sparse = True, False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        is_ours = "rule" in state and "rule" not in self.declaration.parameters
        return state | {"rule": as_data(state["rule"])} if is_ours else state

    def __reduce_ex__(self, protocol: Any) -> Any:
        # A class declared in a script, a notebook or a function cannot be imported by name.
        cls = type(self)
        module = None if cls.__module__ == "__main__" else sys.modules.get(cls.__module__)
        if getattr(module, cls.__qualname__, None) is cls:
            return super().__reduce_ex__(protocol)
        return _blank_instance, (cloudpickle.dumps(cls),), self.__getstate__()


def _blank_instance(pickled_class: bytes) -> Estimator:
    return object.__new__(cloudpickle.loads(pickled_class))


def checked_parts(model: Estimator) -> tuple[Scheme, Fit]:
    """The model's parts at its parameter values, all checked."""
    declaration, params = model.declaration, vars(model)
    declaration.check(declared := {name: params[name] for name in declaration.parameters})
    template = model._template
    scheme = template.scheme.configured(params)
    rule = params["rule"] if len(scheme.rules) > 1 else template.rule
    scheme.rule_class(rule)
    features, options = template.features.configured(params), template.options.configured(params)
    side = template.side.configured(params) if template.side else SideFeatures()
    fit = Fit(declaration, declared, rule, features, options, side)
    trace, usual = fit.trace(), declaration.trace()
    new_side_data = set(trace.side_data) - set(declaration.side_data)
    if (trace.n_views, trace.has_tasks) != (usual.n_views, usual.has_tasks) or new_side_data:
        raise DeclarationError(
            f"these parameters change the views or tasks of {declaration.name}, or add side data; "
            "its constructor and fit were made for those that its defaults declare"
        )
    return scheme, fit


def adopt(model: Estimator, scheme: Scheme, fit: Fit, training: Training, solved: Solved) -> None:
    """Raise or warn on bad statuses, fit the rule, and set the model's fitted attributes."""
    name = fit.declaration.name
    planes, degenerate, rule = planes_and_rule(scheme, fit, training, solved)
    model.__dict__.update(
        features_=training.features.for_prediction(),
        arrangement_=solved.arrangement,
        rule_=rule,
        solutions_=solved.solutions,
        n_iter_=np.array([max(solution.n_iter, 1) for solution in solved.solutions]),
        degenerate_=degenerate,
        planes_=training.features.compact(planes),
    )
    if faults := rule.faults(planes, degenerate, training):
        general = [*fit.features.remedies(), "less weight on the penalty"]
        remedies = ", or ".join(scheme.remedies(solved.arrangement, general))
        advice = extreme_scale(training.rows.features) or f"try {remedies}"
        message = f"{name} is degenerate: {', and '.join(faults)}; {advice}"
        warnings.warn(message, DegeneratePlaneWarning, stacklevel=3)
    if solved.unconverged:
        message = f"{name} did not converge, and {solved.unconverged}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def planes_and_rule(
    scheme: Scheme, fit: Fit, training: Training, solved: Solved
) -> tuple[Vector, np.ndarray, Rule]:
    """The planes, which of them are degenerate, and the fitted rule."""
    _check_statuses(solved, fit, training)
    planes = scheme.planes(solved, training.by_plane[0] if training.by_plane else training)
    if isinstance(training.features, KernelPerPlane):
        planes = training.features.placed(planes, scheme.choices(solved))
    rule_class = scheme.rule_class(fit.rule)
    degenerate = rule_class.find_degenerate(planes, training)
    fitted = FittedPlanes(
        planes, degenerate, solved.solutions, scheme.choices(solved), training, fit
    )
    return planes, degenerate, solved.rule or rule_class.fit(fitted)


def _check_statuses(solved: Solved, fit: Fit, training: Training) -> None:
    for index, solution in enumerate(solved.solutions):
        if solution.status.certified:
            continue
        names = solved.arrangement.plane_names()
        name = names[index] if len(names) == len(solved.solutions) else fit.declaration.name
        report = f"{name}: {solution.solver} ended {solution.status}: {solution.message}"
        if not solution.status.has_point:
            raise SolveError(report)
        far_off = fit.options.max_iter is None and solution.error > _FAR_OFF
        if far_off and (cause := extreme_scale(training.rows.features)):
            raise SolveError(f"{report}, because {cause}")
        warnings.warn(report, ConvergenceWarning, stacklevel=5)

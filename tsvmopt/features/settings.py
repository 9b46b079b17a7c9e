"""The feature map as an estimator's parameters give it, before it has seen any data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import validate_data

from tsvmopt.features.feature_map import ARRAY_RULES, FeatureMap, flattened, is_all
from tsvmopt.features.kernels import PRECOMPUTED, Kernel, check_kernel, resolve_gamma
from tsvmopt.features.support_functions import SupportFunctions, read_sets
from tsvmopt.language import Problem
from tsvmopt.language.parameters import PerPlane
from tsvmopt.losses import Weight
from tsvmopt.parts import Part
from tsvmopt.runtime.threads import over_rows
from tsvmopt.solvers import get_solver
from tsvmopt.solvers.screened_columns import ScreenedColumns


class FeatureNotation(NamedTuple):
    """The features' notation in a derivation."""

    form: Literal["linear", "kernel", "table"]
    """A row is the sample itself, its kernel values, or values that `meaning` describes."""
    samples: str
    has_kernel: bool
    landmarks: bool = False
    meaning: str = ""
    """A sentence, with `{}` for the row."""
    all_blocks: bool = False
    """Whether the basis also has the rows of the further blocks."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RowFeatures(Part):
    """Samples are rows, which are standardised if asked and then go through any kernel."""

    kernel: Any = "linear"
    gamma: Any = "scale"
    degree: int = 3
    coef0: float = 1.0
    landmarks: Any = None
    standardize: bool = False

    input_tags: ClassVar[Mapping[str, bool]] = {"sparse": True}

    @property
    def has_kernel(self) -> bool:
        return self.kernel != "linear"

    @property
    def rows_are_basis(self) -> bool:
        """Whether each training row is a basis function, so that fewer rows need fewer columns."""
        return self.has_kernel and self.landmarks is None

    @property
    def basis_parameter(self) -> str:
        """The name of the parameter that makes the basis smaller."""
        return "landmarks"

    @property
    def screens(self) -> bool:
        """Whether columns may be screened."""
        return True

    def check(self) -> None:
        for each in self._for_each_gamma():
            each.check_kernel()
        if self.standardize not in (True, False):
            raise ValueError(f"standardize must be True or False, not {self.standardize!r}")

    def check_kernel(self) -> None:
        check_kernel(self.kernel, self.gamma, self.degree, self.coef0)

    def each_view(self) -> list[RowFeatures]:
        return [self]

    def each_plane(self) -> list[Self]:
        """The settings for each value of `gamma=tv.per_plane(...)`, or the one that all share."""
        planes = self._for_each_gamma()
        return planes if planes[0].has_kernel else planes[:1]

    def _for_each_gamma(self) -> list[Self]:
        if not isinstance(self.gamma, PerPlane):
            return [self]
        if len(self.gamma.values) < 2:
            raise ValueError(f"gamma={self.gamma} needs a value for each plane, or be one number")
        return [replace(self, gamma=each) for each in self.gamma.values]

    def for_columns(self, n_columns: int, names: list[Any] | None) -> Self:
        """These settings with positions for any columns that they name."""
        return self

    def as_rows(self, X: Any) -> tuple[Any, Any]:
        """The samples, flattened if they are matrices, and then their shape."""
        return flattened(X)

    def read(self, model: Any, X: Any) -> Any:
        """Check the training samples, and note their columns on the model.

        A valid NumPy array skips scikit-learn's checks, which take a fifth of a small fit, and on a
        large one a pass of their own in one thread.
        """
        if type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size and _finite_floats(X):
            model.n_features_in_ = X.shape[1]
            vars(model).pop("feature_names_in_", None)
            return np.asarray(X)
        return validate_data(model, X, **ARRAY_RULES)

    def fit(self, X: Any, weight: Weight, random_state: Any) -> FeatureMap:
        features = FeatureMap.standardising(X, weight) if self.standardize else FeatureMap()
        if self.kernel == "linear":
            return features
        inputs = features.inputs(X)
        kernel = self._kernel_on(inputs, weight)
        return features.with_kernel(kernel, inputs, self.landmarks, random_state)

    def for_solving(self, problem: Problem, solver: Any) -> tuple[Problem, Any]:
        """The problem and the solver, with any screening that suits these features."""
        return problem, solver

    def remedies(self) -> Iterator[str]:
        """Settings to try after a degenerate fit."""
        if not self.standardize:
            yield "standardize=True"
        if not self.each_plane()[0].has_kernel:
            yield "kernel='rbf'"

    def notation(self) -> FeatureNotation:
        samples = "standardised " * self.standardize + "samples"
        has_kernel = self.each_plane()[0].has_kernel
        form: Any = "kernel" if has_kernel else "linear"
        all_blocks = is_all(self.landmarks)
        landmarks = not (self.landmarks is None or all_blocks)
        return FeatureNotation(form, samples, has_kernel, landmarks, all_blocks=all_blocks)

    def _kernel_on(self, inputs: Any, weight: Weight) -> Kernel:
        if isinstance(self.kernel, Kernel):
            return self.kernel
        if self.kernel == PRECOMPUTED:
            raise ValueError(
                "kernel='precomputed' serves only a fit on plain rows, not sets, views, tasks, "
                "side data or a check; give the kernel as a function"
            )
        gamma = self.gamma_on(inputs, weight, self.standardize)
        return Kernel(self.kernel, gamma, self.degree, self.coef0)

    def gamma_on(self, inputs: Any, weight: Weight, standardised: bool) -> float:
        if callable(self.kernel) or self.kernel == "linear":
            return 1.0
        # A kernel of distances ignores centring, so sparse rows can give the fit of dense ones.
        centre = standardised and self.kernel in ("rbf", "laplacian")
        return resolve_gamma(self.gamma, inputs, weight, centre)


def _finite_floats(X: np.ndarray) -> bool:
    def row_sums_are_finite(rows: slice) -> bool:
        with np.errstate(all="ignore"):
            return bool(np.isfinite(X[rows] @ np.ones(X.shape[1], X.dtype)).all())

    return X.dtype in ARRAY_RULES["dtype"] and all(over_rows(row_sums_are_finite, len(X), X.size))


@dataclass(frozen=True, eq=False, kw_only=True)
class SetFeatures(RowFeatures):
    """Samples are sets: `f(A) = sum_k w_k sigma_A(x_k) + b`, over the sampling points `x_k`."""

    directions: Any = None
    screening: bool = True

    input_tags: ClassVar[Mapping[str, bool]] = {"three_d_array": True}

    @property
    def rows_are_basis(self) -> bool:
        return False

    @property
    def basis_parameter(self) -> str:
        return "directions" if self.landmarks is None else "landmarks"

    @property
    def screens(self) -> bool:
        return self.screening

    def check(self) -> None:
        if self.screening not in (True, False):
            raise ValueError(f"screening must be True or False, not {self.screening!r}")
        if self.directions is not None and self.landmarks is not None:
            raise ValueError("landmarks and directions both name the sampling points; give one")
        super().check()

    def as_rows(self, X: Any) -> tuple[Any, Any]:
        return X, None

    def read(self, model: Any, X: Any) -> Any:
        return read_sets(model, X, reset=True)

    def fit(self, X: Any, weight: Weight, random_state: Any) -> FeatureMap:
        features = SupportFunctions()
        if self.standardize:
            scaling = FeatureMap.standardising(*X.instances(weight))
            features = SupportFunctions(scaling.mean, scaling.scale)
        instances, shares = features.inputs(X).instances(weight)
        if self.kernel != "linear":
            features = replace(features, kernel=self._kernel_on(instances, shares))
        directions = self.landmarks if self.directions is None else self.directions
        return features.sampled(instances, directions, random_state)

    def for_solving(self, problem: Problem, solver: Any) -> tuple[Problem, Any]:
        solver = get_solver(solver)
        if not self.screening:
            return problem, solver.without_column_screening()
        if not problem.convex or solver.needs_source or isinstance(solver, ScreenedColumns):
            return problem, solver
        return problem, ScreenedColumns(solver)

    def notation(self) -> FeatureNotation:
        meaning = (
            "A set is the row {} of the values of its support function at the sampling points, "
            "so each column is one sampling point."
        )
        samples = "standardised " * self.standardize + "sets"
        return FeatureNotation("table", samples, self.kernel != "linear", meaning=meaning)

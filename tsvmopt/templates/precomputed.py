"""`kernel="precomputed"`: `X` is the kernel matrix, and a sample is known only by its position."""

from __future__ import annotations

from dataclasses import replace

from scipy import sparse

from tsvmopt.features import RowFeatures
from tsvmopt.features.feature_map import is_all
from tsvmopt.features.kernels import PRECOMPUTED, Kernel
from tsvmopt.language.parameters import is_count
from tsvmopt.language.subset import Matrix
from tsvmopt.language.values import Computed, OfTheFit
from tsvmopt.templates.scheme import Scheme
from tsvmopt.templates.solving import Fit


def by_position(scheme: Scheme, fit: Fit, K: Matrix) -> tuple[Fit, Matrix]:
    """The same fit on the rows of the identity, with a kernel that looks their values up."""
    if sparse.issparse(K) or K.shape[0] != K.shape[1]:
        raise ValueError(
            "with kernel='precomputed', X is the dense square kernel matrix of the training rows, "
            f"not a {'sparse ' * sparse.issparse(K)}matrix of shape {K.shape}"
        )
    if need := _need_for_rows(scheme, fit):
        raise ValueError(
            f"kernel='precomputed' does not give the rows themselves, which {need} needs; "
            "pass the rows, and the kernel as a function"
        )
    features = replace(fit.features, kernel=Kernel(PRECOMPUTED, table=K), gamma=1.0)
    return replace(fit, features=features), sparse.eye_array(len(K), format="csr")


def is_precomputed(fit: Fit) -> bool:
    return type(fit.features) is RowFeatures and fit.features.kernel == PRECOMPUTED


def _need_for_rows(scheme: Scheme, fit: Fit) -> str | None:
    features, declaration, trace = fit.features, fit.declaration, fit.trace()
    if features.standardize:
        return "standardize=True"
    if not (
        features.landmarks is None or is_all(features.landmarks) or is_count(features.landmarks)
    ):
        return "a list of landmarks"
    reads_rows = any(isinstance(part, Computed | OfTheFit) for part in trace.objective.walk())
    more_rows = trace.derived or declaration.further_blocks or declaration.side_data
    return declaration.name if reads_rows or more_rows or scheme.iterates else None

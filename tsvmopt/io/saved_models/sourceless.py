"""An estimator class for a saved model whose declaration is not at hand."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NoReturn

from tsvmopt.io.saved_models.values import require
from tsvmopt.models import catalogue
from tsvmopt.templates.estimator import DeclaredEstimator
from tsvmopt.templates.factory import constructor


@dataclass(frozen=True)
class AbsentDeclaration:
    """Stands for a `Declaration`, and says why whatever needs the objective cannot be done."""

    name: str
    parameters: tuple[str, ...]
    further_blocks: tuple[str, ...] = ()

    def trace(self, *arguments: Any, **named: Any) -> NoReturn:
        raise ValueError(
            f"{self.name} was loaded without its declaration, so it can only predict; to fit or "
            f"derive it, import the class and make {self.name}(**loaded.get_params())"
        )

    check = fingerprint = trace


def sourceless_class(template: type[DeclaredEstimator], name: str, params: Collection[str]) -> Any:
    declared = tuple(key for key in params if key not in template.common)
    for key in declared:
        is_taken = hasattr(template, key) or key == "declaration" or key.endswith("_")
        require(not is_taken, f"the parameter {key!r}")
    members = {
        "declaration": AbsentDeclaration(name, declared),
        "__init__": constructor({**dict.fromkeys(declared), **template.common}),
        "__sklearn_tags__": _tags_of_template,
        "__module__": __name__,
    }
    return type(name, (template,), members)


def _tags_of_template(self: DeclaredEstimator) -> Any:
    """A template may read its declaration for the tags, so a built-in model lends its own."""
    sibling = next(each for each in catalogue().values() if each.__base__ is type(self).__base__)
    return sibling().__sklearn_tags__()

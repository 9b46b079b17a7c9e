"""What a declaration says about its parameters, and what a user may pass for them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from inspect import Parameter as SignatureParameter
from inspect import signature
from math import inf, isfinite
from numbers import Integral, Real
from typing import Annotated, Any, Literal, get_args, get_origin


@dataclass(frozen=True)
class Range:
    """The values that a parameter may take: `tau: Annotated[float, Range(0, 1)] = 0.5`.

    Finite ends are included unless `open` names them.
    """

    low: float = -inf
    high: float = inf
    open: Literal["low", "high", "both"] | None = None

    def __post_init__(self) -> None:
        if not self.low <= self.high:
            raise ValueError(f"Range({self.low}, {self.high}) is empty")
        if self.open not in ("low", "high", "both", None):
            raise ValueError(f"open must be 'low', 'high' or 'both', not {self.open!r}")

    @property
    def includes_low(self) -> bool:
        return isfinite(self.low) and self.open not in ("low", "both")

    @property
    def includes_high(self) -> bool:
        return isfinite(self.high) and self.open not in ("high", "both")

    def __contains__(self, value: float) -> bool:
        return (
            self.low < value < self.high
            or (value == self.low and self.includes_low)
            or (value == self.high and self.includes_high)
        )

    def __str__(self) -> str:
        left, right = "(["[self.includes_low], ")]"[self.includes_high]
        return f"{left}{self.low:g}, {self.high:g}{right}"


Positive = Annotated[float, Range(0, open="low")]
NonNegative = Annotated[float, Range(0)]
Fraction = Annotated[float, Range(0, 1)]


@dataclass(frozen=True)
class Scale:
    """What `"scale"` means for a parameter: `Annotated[float, Scale(lambda own: 1 / own)]`.

    `rule` is given the weighted count of each row block that it names.
    """

    rule: Callable[..., float]

    @property
    def blocks(self) -> list[str]:
        return list(signature(self.rule).parameters)

    def at(self, count: Callable[[str], float]) -> float:
        return float(self.rule(*map(count, self.blocks)))


@dataclass(frozen=True)
class PerPlane:
    """A parameter's value for each plane."""

    values: tuple[float, ...]

    def __repr__(self) -> str:
        return f"per_plane({', '.join(map(repr, self.values))})"


def per_plane(*values: float) -> PerPlane:
    """One value for each plane, as the papers' c1 and c2: in `classes_` order for a classifier."""
    return PerPlane(values)


_NUMBERS = float, int, Real  # the test of an abstract class is slow


def is_number(value: object) -> bool:
    return isinstance(value, _NUMBERS) and not isinstance(value, bool)


def is_count(value: Any) -> bool:
    """Whether the value is a positive whole number."""
    return is_number(value) and value > 0 and isinstance(value, Integral)


@dataclass(frozen=True)
class ParameterSpec:
    """A keyword of a declaration.

    One with a number for its default, or with a `Scale`, is traced as a symbol. Any other (a flag,
    a string, a list of groups) shapes the model, and is passed to the declaration as it is.
    """

    name: str
    default: Any
    range: Range
    integer: bool
    scale: Scale | None = None

    @classmethod
    def read(cls, parameter: SignatureParameter) -> "ParameterSpec":
        annotation = parameter.annotation
        kind, *notes = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
        allowed = next((note for note in notes if isinstance(note, Range)), Range())
        scale = next((note for note in notes if isinstance(note, Scale)), None)
        return cls(parameter.name, parameter.default, allowed, kind is int, scale)

    @property
    def symbolic(self) -> bool:
        return is_number(self.default) or isinstance(self.default, PerPlane) or bool(self.scale)

    def resolve(self, value: Any, count: Callable[[str], float] = lambda block: 1.0) -> Any:
        """The value, or the number that `"scale"` stands for. With no data, blocks count as 1."""
        return self.scale.at(count) if self.scale and self._scales(value) else value

    def _scales(self, value: Any) -> bool:
        return bool(self.scale) and isinstance(value, str) and value == "scale"

    def check(self, value: Any) -> None:
        for each in _each(value):
            if self.symbolic and not is_number(each) and not self._scales(each):
                kinds = "'scale', a number" if self.scale else "a number"
                raise ValueError(f"{self.name} must be {kinds} or tv.per_plane(...), not {value!r}")
            if isinstance(self.default, bool) and each not in (True, False):
                raise ValueError(f"{self.name} must be True or False, not {value!r}")
            if not is_number(each):
                continue
            if self.integer and not isinstance(each, Integral):
                raise ValueError(f"{self.name} must be a whole number, not {each!r}")
            if each not in self.range:
                raise ValueError(f"{self.name} must be in the range {self.range}, not {each}")


def values_for_plane(params: dict[str, Any], plane: int, n_planes: int) -> dict[str, Any]:
    """`params` with each `per_plane` replaced by its value for one plane."""
    for name, value in params.items():
        if isinstance(value, PerPlane) and len(value.values) != n_planes:
            raise ValueError(
                f"{name}={value} has {len(value.values)} values, but this fit needs {n_planes}"
            )
    return {
        name: value.values[plane] if isinstance(value, PerPlane) else value
        for name, value in params.items()
    }


def _each(value: Any) -> Iterator[Any]:
    yield from value.values if isinstance(value, PerPlane) else [value]

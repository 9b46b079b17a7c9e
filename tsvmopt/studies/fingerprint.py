"""A digest of what a computation depends on, equal in every process.

Pickles will not do: they differ with object identity and file names, and they name a function
without its body. Here installed code counts by name and the user's own code by content, so that
editing a model reruns it while moving it, or a comment in it, does not.
"""

import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tsvmopt.modeling import Declaration


def fingerprint(*values: Any) -> str:
    digest = hashlib.sha256()
    for token in _tokens(values, {}):
        encoded = token.encode(errors="backslashreplace") if isinstance(token, str) else token
        digest.update(b"%d:" % len(encoded))
        digest.update(encoded)
    return digest.hexdigest()


@cache
def is_installed(module: str | None) -> bool:
    """Whether `module` belongs to Python, to an installed package or to tsvmopt."""
    package = (module or "builtins").partition(".")[0]
    if package == "tsvmopt" or package in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(package), "__file__", None)
    folders = [sysconfig.get_path("purelib"), *site.getsitepackages(), site.getusersitepackages()]
    return (
        package != "__main__" and bool(file) and any(map(Path(str(file)).is_relative_to, folders))
    )


def _tokens(value: Any, seen: dict[int, int]) -> Iterator[str | bytes]:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | bytes | int | float | complex):
        yield repr(value)
    elif id(value) in seen:
        yield f"again {seen[id(value)]}"
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"array {value.dtype.str} {value.shape}"
        yield value.tobytes()
    else:
        kind, parts = _parts(value)
        yield f"{kind} {len(parts)}"
        seen[id(value)] = len(seen)
        for part in parts:
            yield from _tokens(part, seen)
        # Code is read once. Data count by value, shared or not, so only their cycles are cut.
        if not isinstance(value, type | FunctionType):
            del seen[id(value)]


def _parts(value: Any) -> tuple[str, list[Any]]:
    """The kind of a compound value, and the values that it is made of."""
    if type(value) in (list, tuple):
        return type(value).__name__, list(value)
    if isinstance(value, Mapping):
        return "mapping", sorted(value.items(), key=lambda item: fingerprint(item[0]))
    if isinstance(value, set | frozenset):
        return "set", sorted(map(fingerprint, value))
    if isinstance(value, np.ndarray):
        return "objects", [value.tolist()]
    if isinstance(value, pd.DataFrame):
        return "frame", [column for _, column in value.items()]
    if isinstance(value, pd.Series):
        return "column", [value.name, value.to_numpy()]
    if sparse.issparse(value):
        entries = value.tocoo()
        return "sparse", [value.shape, entries.coords, entries.data]
    if isinstance(value, ModuleType):
        return "module", [value.__name__]
    if isinstance(value, CodeType):
        return "code", [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, type):
        return "class", _class_parts(value)
    if isinstance(value, FunctionType):
        return "function", _function_parts(value)
    if isinstance(value, property):
        return "property", [value.fget]
    if hasattr(value, "get_params"):
        fitted = {name: part for name, part in vars(value).items() if name.endswith("_")}
        return "estimator", [type(value), value.get_params(deep=False), fitted]
    if hasattr(value, "__wrapped__"):
        return "wrapper", [value.__wrapped__]
    return "object", _state(value)


def _class_parts(cls: type) -> list[Any]:
    own = vars(cls)
    if isinstance(declaration := own.get("declaration"), Declaration):
        # The function adds the helpers and constants that the declaration refers to.
        return [cls.__bases__, declaration.fingerprint(), declaration.function]
    if is_installed(cls.__module__):
        return [cls.__module__.partition(".")[0], cls.__qualname__]
    # Python and pickle keep their own notes on a class under names with underscores.
    members = {k: v for k, v in own.items() if callable(v) or not k.startswith(("__", "_abc"))}
    return [cls.__name__, cls.__bases__, members]


def _function_parts(function: FunctionType) -> list[Any]:
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    if is_installed(function.__module__):
        return [function.__module__.partition(".")[0], function.__qualname__, closure]
    names = _names(function.__code__)
    used = {name: value for name, value in function.__globals__.items() if name in names}
    # `helpers.kernel(x)` depends on the body of `kernel` as much as `kernel(x)` does.
    borrowed = {
        name: {key: member for key, member in vars(value).items() if key in names}
        for name, value in used.items()
        if isinstance(value, ModuleType) and not is_installed(value.__name__)
    }
    defaults = [function.__defaults__, function.__kwdefaults__]
    return [function.__code__, defaults, closure, used, borrowed]


def _names(code: CodeType) -> set[str]:
    nested = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*nested)


def _state(value: Any) -> list[Any]:
    """What pickle would keep of `value`; of a lock or an open file, only its type."""
    try:
        reduced = value.__reduce_ex__(4)
    except TypeError:
        return [type(value)]
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]

"""Twin support vector machines: declare a model, solve it with any solver, certify the answer."""

import lazy_loader

# The public names are listed in __init__.pyi, and each is imported when it is first used.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    from tsvmopt.runtime.interruption import uninterrupted

    with uninterrupted():
        value = globals()[name] = _load(name)
    return value

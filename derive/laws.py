"""The laws that authors use, as in `laws.Normal(mean, sd)`: one for each record."""

from collections.abc import Callable

from derive.authoring.distribution import Distribution, constructor
from derive.distributions import LAWS

_OFFERED = {name: constructor(kind) for name, kind in LAWS.items()}


def __getattr__(name: str) -> Callable[..., Distribution]:
    if name == "__all__":
        return sorted(_OFFERED)  # type: ignore[return-value]
    if name not in _OFFERED:
        raise AttributeError(f"there is no law '{name}'; the laws are {', '.join(__dir__())}")
    return _OFFERED[name]


def __dir__() -> list[str]:
    return sorted(_OFFERED)

"""What is called: a function, or something that must be made first and then called."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from derive.core.errors import DerivationError

Parameters = list[Parameter] | None  # None for compiled code that does not say


@dataclass(frozen=True)
class Callee:
    name: str
    function: Callable[..., Any]  # with a maker, it is only looked at
    # A class, or a function that returns the function. It runs anew for every call.
    maker: Callable[..., Any] | None = None
    method: str | None = None  # of what the maker returns

    @classmethod
    def of(cls, found: Any, name: str, owner: Any = None) -> "Callee":
        """`owner` is what `found` is an attribute of, if that is known."""
        if inspect.isclass(found):
            if all(hasattr(found, part) for part in ("apply", "forward", "backward")):
                return cls(name, _applied(found))
            for method in ("forward", "__call__"):
                if any(method in vars(base) for base in found.__mro__):
                    is_callable = any("__call__" in vars(base) for base in found.__mro__)
                    return cls(name, getattr(found, method), found, None if is_callable else method)
            methods = [m for m, _ in inspect.getmembers(found, inspect.isroutine) if m[0] != "_"]
            raise DerivationError(
                f"instances of {name} cannot be called; name a method, "
                f"as in {name}.{methods[0] if methods else 'loss'}"
            )
        if not callable(found):
            raise DerivationError(
                f"'{name}' is not a function, a class, a method or an instance that is callable"
            )
        if getattr(found, "__name__", "") == "apply" and hasattr(_self(found), "backward"):
            return cls.of(_self(found), name) if inspect.isclass(_self(found)) else cls(name, found)
        method = name.rpartition(".")[2]
        owner = owner or _class_of(found)
        if inspect.isclass(owner) and _needs_instance(owner, method):
            return cls(name, found, owner, method)
        return cls(name, found)

    @property
    def parameters(self) -> Parameters:
        if inspect.isclass(self.maker):
            found = _parameters(self.function)
            return found[1:] if found and found[0].kind is not Parameter.VAR_POSITIONAL else found
        return _parameters(getattr(self.function, "forward", self.function))

    @property
    def maker_parameters(self) -> list[Parameter]:
        return (_parameters(self.maker) or []) if self.maker else []

    @property
    def instance(self) -> Any:
        """The object whose attributes may hold its settings."""
        return None if self.maker else _self(self.function) or self.function

    @property
    def file(self) -> str | None:
        function = inspect.unwrap(getattr(self.function, "forward", self.function))
        return getattr(getattr(function, "__code__", None), "co_filename", None)

    def made(self, arguments: list[Any], keywords: dict[str, Any]) -> Callable[..., Any]:
        if self.maker is None:
            return self.function
        made = self.maker(*arguments, **keywords)
        return getattr(made, self.method) if self.method else made


def _applied(operation: Any) -> Callable[..., Any]:
    """A `torch.autograd.Function` takes what its `forward` does, and by position only."""

    def apply(*arguments: Any) -> Any:
        return operation.apply(*arguments)

    named = _parameters(operation.forward) or []
    has_own_setup = any("setup_context" in vars(base) for base in operation.__mro__[:1])
    own = [
        p.replace(kind=Parameter.POSITIONAL_ONLY) if p.kind is p.POSITIONAL_OR_KEYWORD else p
        for p in named[not has_own_setup :]
    ]
    vars(apply).update(__signature__=inspect.Signature(own), __wrapped__=operation.forward)
    return apply


def _self(function: Any) -> Any:
    owner = getattr(function, "__self__", None)
    return None if inspect.ismodule(owner) else owner


def _class_of(function: Any) -> Any:
    found: Any = sys.modules.get(getattr(function, "__module__", None) or "")
    for part in getattr(function, "__qualname__", "").split(".")[:-1]:
        found = getattr(found, part, None)
    return None if _self(function) is not None else found


def _needs_instance(owner: type, method: str) -> bool:
    member = inspect.getattr_static(owner, method, None)
    return hasattr(member, "__get__") and not isinstance(member, staticmethod | classmethod)


def _parameters(function: Any) -> Parameters:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None

"""Methods that remember their results. `functools.cache` would keep every object alive."""

from collections.abc import Callable
from functools import cache, cached_property
from types import MethodType
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def memoised(method: Method) -> Method:
    """Each object has a memo of its own, which goes when it does."""
    return cast(Method, cached_property(lambda self: cache(MethodType(method, self))))

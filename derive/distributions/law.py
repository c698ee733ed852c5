"""The record of a law. Its class states the facts, and an instance holds the parameters."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import sympy as sp
from sympy import Expr, S

from derive.core.nodes import Root
from derive.core.summation import Summation
from derive.core.symbols import Given, bounds
from derive.core.variable import Structure, Var
from derive.functions import phi, record_of

LAWS: dict[str, type["Law"]] = {}


class Transform(NamedTuple):
    """E[exp(s T + t U)] for one or two statistics T and U, where each of `needs` is positive.

    That is an open set, so derivatives in s and t give the expectations with powers of T and U.
    """

    statistics: tuple[Expr, ...]
    value: Expr
    needs: tuple[Expr, ...] = ()


class Law(sp.Basic):
    """A law of one number. A subclass that has `ranges` is offered to authors under its name.

    The density and the CDF need only be right on the support.
    """

    ranges: ClassVar[Mapping[str, sp.Set | Structure]]  # of the parameters, by name and in order
    tex: ClassVar[str] = ""  # if not its name
    in_words: ClassVar[str] = ""  # likewise, as in "the ... law"
    is_discrete: ClassVar[bool] = False  # then its values are whole numbers
    is_symmetric: ClassVar[bool] = False  # about its location
    is_normal: ClassVar[bool] = False  # its parameters are its mean and then its spread
    is_periodic: ClassVar[bool] = False  # then the density holds beyond the support too
    has_its_ends: ClassVar[bool] = False  # the density holds at the ends of the support

    if TYPE_CHECKING:  # mypy would find that the class itself cannot be a key
        __hash__: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "ranges" in vars(cls):
            LAWS[cls.__name__] = cls

    def __new__(cls, *parameters: Any) -> Any:
        return super().__new__(cls, *map(sp.sympify, parameters))

    def _sympystr(self, printer: Any) -> str:
        return f"{type(self).__name__}({', '.join(map(printer._print, self.parameters))})"

    @property
    def parameters(self) -> tuple[Expr, ...]:
        return self.args[: len(self.ranges)]

    @property
    def shown(self) -> tuple[Expr, ...]:
        """The parameters as they are printed."""
        return self.parameters

    def conditions(self) -> Iterator[tuple[str, Expr, str]]:
        """What it needs besides `ranges`: in words, and as a formula's relation to 0."""
        yield from ()

    @property
    def support(self) -> tuple[Expr, Expr]:
        return -sp.oo, sp.oo

    @property
    def location(self) -> Expr:
        """Roughly where the mass is, and `scale` how widely it spreads, for any parameters."""
        raise NotImplementedError

    @property
    def scale(self) -> Expr:
        raise NotImplementedError

    def standardised(self, z: Expr) -> tuple[Expr, "Law"]:
        """The variable as a rising function of z, and the law of z, which has fewer parameters."""
        return z, self

    def density(self, x: Expr) -> Expr:
        """The mass, if the law is discrete. It is a product of positive factors."""
        raise NotImplementedError

    def log_density(self, x: Expr) -> Expr:
        law, own = self.general()
        values = dict(zip((*law.args, own), (*self.args, x), strict=True))
        return _logarithm(law.density(own)).xreplace(values)

    def cdf(self, x: Expr) -> Expr:
        """A discrete law is asked at whole numbers only."""
        u = self.local(x)
        return sp.Integral(self.density(u), (u, self.support[0], x))

    def tail(self, x: Expr) -> Expr:
        """The probability of more than x."""
        return self.cdf(2 * self.location - x) if self.is_symmetric else 1 - self.cdf(x)

    def quantile(self, p: Expr) -> Expr:
        """The least x at which the CDF reaches p."""
        x, (low, high) = self.local(p), self.support
        if self.is_discrete:
            x.domain = S.Naturals0
            return low + Summation(sp.Piecewise((1, self.cdf(x) < p), (0, True)), x, low, high - 1)
        value, standard = self.standardised(x)
        x.domain = sp.Interval(*standard.support)
        return value.xreplace({x: Root(standard.cdf(x) - p, x)})

    def transforms(self, x: Expr, s: Expr, t: Expr) -> Iterator[Transform]:
        """The integrals that it knows. Only a law that `standardised` gives is asked."""
        yield from ()

    def local(self, *beside: Expr, kind: type[Var] = Given, **facts: bool) -> Any:
        """A symbol for a formula to bind, whose letter neither the law nor `beside` has."""
        symbols = sp.Tuple(self, *beside).atoms(Var)
        taken = {text for var in symbols for text in (var.name, var.tex[:1])}
        var = kind(next((letter for letter in "xuvwz" if letter not in taken), "xi"), **facts)
        var.is_local, var.owner = True, next(filter(None, (x.owner for x in symbols)), None)
        return var

    @classmethod
    @cache
    def general(cls) -> tuple[Self, Var]:
        """The law with a symbol for each parameter, and a symbol for its variable."""
        law = cls(*(_symbol(name, domain) for name, domain in cls.ranges.items()))
        low, high = law.support
        return law, _symbol("x", S.Naturals0 if cls.is_discrete else sp.Interval.open(low, high))


class LocationScale(Law):
    """Its last two parameters shift and stretch a law on the whole line, symmetric about 0."""

    is_symmetric = True

    @property
    def location(self) -> Expr:
        return self.args[-2]

    @property
    def scale(self) -> Expr:
        return self.args[-1]

    def standardised(self, z: Expr) -> tuple[Expr, Law]:
        return self.location + self.scale * z, self.func(*self.args[:-2], 0, 1)

    def score(self, x: Expr) -> Expr:
        """The standard score."""
        return (x - self.location) / self.scale


def _symbol(name: str, domain: sp.Set) -> Var:
    var = Given(name, **bounds(domain).facts)
    var.domain = domain if all(end.is_number for end in bounds(domain)[:2]) else S.Reals
    return var


def _logarithm(product: Expr) -> Expr:
    if product.is_Mul:
        number, rest = product.as_independent(*product.free_symbols, as_Add=False)
        whole = -sp.log(number**-2) / 2 if number.has(sp.sqrt(sp.pi), 1 / sp.sqrt(sp.pi)) else None
        return sp.Add(whole or sp.log(number), *map(_logarithm, sp.Mul.make_args(rest)))
    if isinstance(product, sp.exp):
        return product.args[0]
    if product.is_Pow:
        return product.exp * _logarithm(product.base)
    if isinstance(product, sp.gamma):
        return sp.loggamma(product.args[0])
    record = record_of(product)
    if record and record.expansion and (record.grows or isinstance(product, phi)):
        return _logarithm(record.expansion(*product.args))
    return sp.log(product)

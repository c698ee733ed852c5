"""Short forms of one equation's result and of the lines of its working, each with a proof."""

import functools
import math
from collections.abc import Callable

import numpy as np
import sympy as sp
from sympy import Expr, S

from derive.calculus.partials import AWAY_FROM_KINKS
from derive.calculus.worksheet import Worksheet
from derive.core.entries import Equation
from derive.core.indices import Range
from derive.core.nodes import Slope, Stopped, symbol_of, without_stops
from derive.core.premises import formulas_of
from derive.core.symbols import Quantity
from derive.printing.notation import Notation
from derive.printing.shortening.length import Length
from derive.printing.shortening.proved import ProvedSearch, ungated
from derive.printing.shortening.regrouping import with_totals
from derive.printing.shortening.samples import Known, Samples
from derive.printing.shortening.signs import with_fewer_signs
from derive.printing.shortening.vocabulary import Offer, Vocabulary
from derive.printing.sums import as_products
from derive.printing.symbols import slope_behind

_TOO_SHORT_TO_GAIN = 2.5  # symbols
_LINES = 6  # that together get the effort of one result, since each is small


class Shortener:
    """`samples` takes the options of `Samples`, and is shared by a derivation's equations."""

    def __init__(
        self,
        sheet: Worksheet,
        samples: Callable[..., Samples],
        equation: Equation,
        notation: Notation,
    ) -> None:
        self.sheet, self._samples, self._equation = sheet, samples, equation
        self._vocabulary = functools.cache(functools.partial(Vocabulary, sheet, equation, notation))
        self._ties = AWAY_FROM_KINKS not in sheet.work(equation).lemmas
        self.length = Length(self._vocabulary().length)
        self.offers_derivatives = self._vocabulary().has_derivatives

    @functools.cached_property
    def _of_result(self) -> ProvedSearch:
        assert isinstance(self._equation, Quantity)
        result = self.sheet.result(self._equation)
        return ProvedSearch(self.sheet, self._samples(), self._vocabulary(), result, self._ties)

    def shortest(self, expr: Expr, within: Range | None = None, share: int = 1) -> Expr:
        """For the result, or for one of `share` auxiliaries in it."""
        expr = self._released(self._vocabulary().written_out(expr))
        return self._of_result.shortest(expr, _known(within), share)

    def _released(self, expr: Expr) -> Expr:
        """Without sg, in a derivative of which no other is taken."""
        if not expr.has(Stopped) or slope_behind(self._equation) is None:
            return expr
        record = self.sheet.derivation
        typed = sp.Tuple(*(formulas_of(other, record.graph) for other in record.equations))
        slopes = typed.atoms(Slope)
        is_last = not any(self._equation in record.graph.reach(x.args[0]) for x in slopes)
        return without_stops(expr) if is_last else expr

    def is_safe(self, form: Expr) -> bool:
        """Whether it is defined wherever the result is."""
        return self._of_result.is_safe(form)

    def part(self, expr: Expr, within: Range | None = None, is_result: bool = False) -> Expr:
        """For a partial derivative. Only the equation's own result gets a full search."""
        return self._short(expr, within, self._samples(), _is_explicit, 1 if is_result else _LINES)

    def link(self, expr: Expr, within: Range | None = None) -> Expr:
        """For a line of the chain rule, whose derivatives are to stay in it."""
        samples = self._samples(holds_derivatives=True)
        return self._short(expr, within, samples, _is_behind, _LINES)

    def step(self, expr: Expr) -> Expr:
        """For a side of a chain of steps, where a name from elsewhere would puzzle."""
        return self._short(expr, None, self._samples(), _is_behind, _LINES)

    def _short(
        self, expr: Expr, within: Range | None, samples: Samples, offers: Offer, share: int
    ) -> Expr:
        if self.length(expr := self._released(expr)) > _TOO_SHORT_TO_GAIN:
            search = ProvedSearch(self.sheet, samples, self._vocabulary(offers), expr, self._ties)
            found = search.shortest(expr, _known(within), share)
            expr = self.tidied(expr) if found == expr else found
        return as_products(expr)

    def tidied(self, expr: Expr) -> Expr:
        """With its sums, signs and brackets as they are printed, and no search."""
        return as_products(with_fewer_signs(with_totals(ungated(expr)), self._vocabulary().typed))

    @functools.cached_property
    def _with_all_names_open(self) -> ProvedSearch:
        samples = self._samples(deepest=math.inf)
        return ProvedSearch(self.sheet, samples, self._vocabulary(), S.Zero, self._ties)

    @np.errstate(all="ignore")
    def proves(self, old: Expr, new: Expr, within: Range | None = None) -> bool:
        """Whether the two are proved equal, wherever both are defined."""
        # Away from kinks the prover takes < for <=, but two formulas may tie over a whole region.
        agrees = self._ties or self._samples(deepest=math.inf).agree(old, new, _known(within))
        return agrees and self._with_all_names_open.cancels(old, new, _known(within))

    @np.errstate(all="ignore")
    def vanishes(self, expr: Expr) -> bool:
        values = self._samples().values(expr)
        return not values[np.isfinite(values)].any() and self.proves(expr, S.Zero)


def _known(within: Range | None) -> Known:
    return frozenset({(within.axis, within.conditions)} if within and within.conditions else ())


def _is_explicit(name: Expr, is_behind: bool) -> bool:
    """A derivative with no symbol of its own would only send the reader to another line."""
    return slope_behind(symbol_of(name)) is None or bool(symbol_of(name).tex)


def _is_behind(name: Expr, is_behind: bool) -> bool:
    return is_behind and _is_explicit(name, is_behind)

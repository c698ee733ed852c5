"""Puts the short forms of partials into a line of the chain rule, to give its result."""

import itertools

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import factored, mean_of
from derive.core import nodes
from derive.core.indices import Range, Size
from derive.core.symbols import Quantity
from derive.printing.shortening.regrouping import substituted
from derive.printing.shortening.shortener import Shortener
from derive.printing.symbols import without_bits
from derive.printing.working.partials import Partial, by_partial, in_class, is_nested
from derive.verify.lines import LineCheck

# In symbols: a value that is put in wherever it is used, and the longest result that is written out
# rather than left in its partials.
_TINY, LONGEST = 4, 36
_SLACK = 1.25  # how much longer a form may be, if it shows which path gave which term
_HOPELESS = 2  # times the longest form: what no search brings down to that


class Assembler:
    def __init__(self, shortener: Shortener, check: LineCheck) -> None:
        self._shortener, self._check = shortener, check
        self._graph, self._length = shortener.sheet.graph, shortener.length
        self.contracted: dict[Expr, Expr] = {}  # sums over a Jacobian, with its delta taken out

    def put_together(self, partial: Partial, is_result: bool, is_deep: bool) -> Expr:
        """The chain with its partials put in, as far as that makes it no harder to read."""
        written, within = self.with_one_weight(partial), partial.within
        chain = written.xreplace(self.contracted)
        forms = {
            used.symbol: in_class(within, used.form) for used in partial.uses if used.is_closed
        }
        closed = {name: form for name, form in forms.items() if not isinstance(form, nodes.Cases)}
        tiny = {name: form for name, form in closed.items() if self._length(form) <= _TINY}
        if len(closed) == len(partial.uses) and (tiny == closed or not is_deep):
            whole = self.put_in(written, closed, within).replace(nodes.Total, self._picked)
            if written != chain and whole.has(nodes.Reduction):
                whole = self.put_in(chain, closed, within)
            cases = sum(self._length(form) for form in closed.values() if form.has(sp.Piecewise))
            longest = max(LONGEST + cases, self._length(written))
            form = self._shortened(partial, whole, longest, is_result)
            if tiny == closed or (self._length(form) <= longest and not is_nested(form, chain)):
                return form
        if not tiny and chain == partial.chain:
            return chain
        return self._shortener.link(self.put_in(chain, tiny, within), within)

    def _shortened(self, partial: Partial, whole: Expr, longest: float, is_result: bool) -> Expr:
        plain = self._shortener.tidied(factored(whole))
        shows_paths = _opens_with_one(plain)
        partial.is_laid_out = shows_paths and any(used.is_laid_out for used in partial.uses)
        if partial.is_laid_out or self._length(plain) > _HOPELESS * longest:
            return plain
        form = self._shortener.part(whole, partial.within, is_result)
        return plain if shows_paths and self._length(plain) < _SLACK * self._length(form) else form

    def _picked(self, body: Expr, size: Size) -> Expr:
        """A sum, or its one term if a delta picks that."""
        return size.range.size * mean_of(body, size, self._graph)

    def put_in(self, chain: Expr, forms: dict[Quantity, Expr], within: Range | None) -> Expr:
        plain = {symbol: without_bits(form) for symbol, form in forms.items()}
        return in_class(within, substituted(chain, plain, self._graph))

    def with_one_weight(self, partial: Partial) -> Expr:
        """The chain, with one form for two weights that are equal though they do not look it."""
        terms = by_partial(partial.chain, {used.symbol for used in partial.uses})
        for first, second in itertools.combinations([key for key in terms if key != 1], 2):
            a, b = (terms[key].as_coeff_Mul() for key in (first, second))
            is_hidden = a[1].atoms(sp.Function) != b[1].atoms(sp.Function)
            if is_hidden and self._shortener.vanishes(a[1] - b[1]):
                short, long = sorted((a[1], b[1]), key=self._length)
                if self._check.confirms(without_bits(long), without_bits(short), partial.within):
                    partial.equal_weights.append((long, short))
                    rest = (x * key for key, x in terms.items() if key not in (first, second))
                    return sp.Add(*rest, short * (a[0] * first + b[0] * second))
        return partial.chain


def _opens_with_one(form: Expr) -> bool:
    """Whether it is one path's term times (1 + what the other paths add)."""
    sums = [
        factor
        for factor in sp.Mul.make_args(form)
        if factor.is_Add and not factor.has(nodes.Reduction)
    ]
    return any(abs(total.as_coeff_Add()[0]) == 1 and total.has(sp.Pow) for total in sums)

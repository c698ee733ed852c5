"""A derivative as a tree of partial derivatives through the author's names.

Each partial is shortened while it is small, and the next is put together from those short forms.
A partial always means what `partial(of, wrt)` means, with all that depends on `wrt` moving too, so
each line of the tree can be checked alone. A partial whose chain fails is taken in one step.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import unused
from derive.calculus.rewriting import own_labels
from derive.calculus.work import Stuck, Work
from derive.core import nodes
from derive.core.entries import Equation
from derive.core.errors import DerivationError
from derive.core.expressions import total_over
from derive.core.indices import Range
from derive.core.symbols import Auxiliary, Labels, Quantity
from derive.core.variable import Var
from derive.printing.shortening.clips import as_cases
from derive.printing.shortening.shortener import Shortener
from derive.printing.symbols import PartialDerivative, is_call, slope_behind, without_bits
from derive.printing.working.assembly import LONGEST, Assembler
from derive.printing.working.partials import Partial, by_partial, in_class
from derive.printing.working.paths import PathFinder, Paths, is_reworded, own_name
from derive.verify.lines import LineCheck

# In symbols: a partial such as 1/N, one that needs no working, and a saving that is worth showing.
_BARE, _AT_A_GLANCE, _WORTH_SHOWING = 2, 12, 4
_FEW_NAMES = 3
_DEEP = 12  # names on one path, from which each partial is left in terms of the one before


class NotShown(Exception):
    """A line has no proof, or the oracle does not confirm it."""


class ChainRule:
    """For one equation. `partials` holds those of earlier equations, and gains this one's."""

    def __init__(
        self,
        equation: Equation,
        shortener: Shortener,
        check: LineCheck,
        form_of: Callable[[Quantity], Expr],
        tree_of: Callable[[Quantity], Partial | None],
        partials: dict[Any, Partial],
    ) -> None:
        self._shortener, self._check = shortener, check
        self._form_of, self._tree_of, self._partials = form_of, tree_of, partials
        self._sheet = sheet = shortener.sheet
        self._graph, self._length = sheet.graph, shortener.length
        equations = sheet.derivation.equations
        earlier = [e for e in equations[: equations.index(equation)] if isinstance(e, Quantity)]
        self._finder = finder = PathFinder(shortener, earlier, self._printed)
        self._links, self._formula, self._direct = finder.links, finder.formula, finder.direct
        self._assembler = Assembler(shortener, check)
        self._named = {
            self._key(q.definition, q.within): q
            for q in earlier
            if q.shown and slope_behind(q) is not None and not sheet.work(q).stuck
        }
        self._is_deep = False
        self._subject: Expr = S.Zero
        self._goal: Expr | None = None

    def tree(self, slope: nodes.Slope, within: Range | None, goal: Expr | None) -> Partial | None:
        """`goal` is the form that the author has chosen for it, if any."""
        self._subject, self._goal = slope.args[0], goal
        try:
            return self._worked(slope, within, is_top=True)
        except (NotShown, Stuck, DerivationError, RecursionError):
            return None

    def _printed(self, name: Quantity) -> Expr:
        if isinstance(name, PartialDerivative):
            return next(each.form for each in self._partials.values() if each.symbol == name)
        return self._form_of(name)

    def _key(self, slope: nodes.Slope, within: Range | None) -> tuple[Any, ...]:
        """Two ways to write one function have the same derivatives."""
        of = slope.args[0]
        is_plain = not is_reworded(of) and not isinstance(of, nodes.Read)
        return self._formula(of) if is_plain else of, slope.args[1:], within

    def _authors(self, slope: nodes.Slope, within: Range | None) -> Quantity | None:
        return self._named.get(self._key(slope, within)) or self._named.get(self._key(slope, None))

    def _partial(self, slope: nodes.Slope, within: Range | None, is_top: bool = False) -> Partial:
        if within is not None and within.axis not in self._graph.axes(slope):
            within = None
        if (name := self._authors(slope, within)) is not None:
            if name not in self._partials:
                form, tree = self._form_of(name), self._tree_of(name)
                is_laid_out = name.layout is not None or bool(tree and tree.is_laid_out)
                self._partials[name] = Partial(name, name.within, form, is_laid_out=is_laid_out)
            return self._partials[name]
        if within is not None and not self._labels(self._exact(slope)):
            within = None
        if (key := self._key(slope, within)) not in self._partials:
            self._partials[key] = self._worked(slope, within, is_top)
        return self._partials[key]

    def _exact(self, slope: nodes.Slope) -> Expr:
        return nodes.without_floors(self._sheet.resolve(slope, Work()))

    def _labels(self, expr: Expr) -> list[Labels]:
        """The labels by which it branches for its own sample, also behind an auxiliary."""
        names = (var for var in self._graph.reach(expr) if isinstance(var, Auxiliary))
        return own_labels(sp.Tuple(expr, *(name.definition for name in names)))

    def _blank(self, slope: nodes.Slope, within: Range | None) -> Partial:
        place = f" in {within.marker.name}" if within else ""
        symbol = PartialDerivative(f"d({'; '.join(map(str, slope.args))}){place}")
        symbol.slope, symbol.definition, symbol.within = slope, self._exact(slope), within
        symbol.axes, symbol.owner = self._graph.axes(slope), self._sheet.derivation.owner
        return Partial(symbol, within)

    def _worked(self, slope: nodes.Slope, within: Range | None, is_top: bool) -> Partial:
        partial, paths = self._blank(slope, within), self._finder.paths(slope, within)
        self._is_deep |= paths.depth > _DEEP
        if (labels := self._parting(partial, is_top)) is not None:
            classes = (labels.range.where(labels, value) for value in (1, -1))
            partial.cases = [self._partial(slope, members, is_top) for members in classes]
            partial.form = nodes.Cases(labels, *(in_class(c.within, c.form) for c in partial.cases))
            self._join_cases(partial, labels)
            return partial
        is_plain = len(paths.names) <= _FEW_NAMES and sum(bool(q.axes) for q in paths.names) < 2
        if is_plain and not (is_top or slope.symbol.axes):
            self._at_once(partial)
            if not paths.names or self._length(partial.form) <= _AT_A_GLANCE:
                return self._checked(partial)
        partial.vanishing = [*filter(None, (self._zero(*edge) for edge in paths.vanishing))]
        if paths.names:
            # Where two names tie, as in a clip, their partials do not add up to the derivative.
            with contextlib.suppress(NotShown):
                self._through_names(partial, paths, is_top)
                if partial.uses and not self._is_obvious(partial, is_top):
                    return self._checked(partial)
            partial = Partial(partial.symbol, within, vanishing=partial.vanishing)
        self._at_once(partial, is_top)
        return self._checked(partial)

    @staticmethod
    def _join_cases(partial: Partial, labels: Labels) -> None:
        """The classes share one line, if they need no partials of their own."""
        uses = [used for case in partial.cases for used in case.uses]
        is_ours = all(isinstance(case.symbol, PartialDerivative) for case in partial.cases)
        if is_ours and not any(used.within or used.cases for used in uses):
            chains = (case.chain if case.uses else case.form for case in partial.cases)
            partial.chain = nodes.Cases(labels, *chains) if uses else None
            partial.uses, partial.cases = list(dict.fromkeys(uses)), []

    def _is_obvious(self, partial: Partial, is_top: bool) -> bool:
        """Whether it is one step from a partial such as 1 or 1/N, which then needs no line."""
        if len(partial.uses) > (2 if isinstance(partial.chain, sp.Mul) else 1) or self._is_deep:
            return False
        if any(
            used.uses or not isinstance(used.symbol, PartialDerivative) for used in partial.uses
        ):
            return False
        first, *others = partial.uses
        if not others and (first.form == 1 or partial.chain == first.symbol):
            return True  # it would print one formula twice
        constants = (used for used in partial.uses if not is_top and not used.form.has(Quantity))
        return any(used.symbol.axes and self._length(used.form) < _BARE for used in constants)

    def _checked(self, partial: Partial) -> Partial:
        symbol, within = partial.symbol, partial.within
        sides = [side for side in (partial.chain, partial.form) if side is not None]
        exact = in_class(within, symbol.definition)
        values = {used.symbol: self._graph.formula(used.symbol) for used in partial.uses}
        for side in dict.fromkeys(sides):
            if not self._shortener.proves(
                exact, self._assembler.put_in(side, values, within), within
            ):
                raise NotShown
        if not self._check.confirms(symbol.slope, without_bits(as_cases(partial.form)), within):
            raise NotShown
        return partial

    def _parting(self, partial: Partial, is_top: bool) -> Labels | None:
        """The labels whose classes take different ways to the result, if there are such."""
        slope, columns = partial.symbol.slope, self._labels(partial.symbol.definition)
        if partial.within or len(columns) != 1 or slope.args[1] != slope.symbol:
            return None
        (labels,) = columns
        if isinstance(self._formula(slope.args[0]), nodes.Cases):
            return labels
        if slope_behind(slope.args[0]) is not None and not own_labels(self._formula(slope.args[0])):
            return None  # it was printed as one formula for both
        first, second = (self._finder.paths(slope, labels.range.where(labels, v)) for v in (1, -1))
        apart = [name for name in {*first.names} ^ {*second.names} if is_top or not name.axes]
        return labels if slope.along is None and apart else None

    def _zero(self, name: Quantity, inner: Quantity) -> Partial | None:
        slope = nodes.Slope(name, inner)
        if (key := ("vanishes", slope)) not in self._partials:
            partial = self._blank(slope, None)
            partial.chain = self._shortener.tidied(self._direct(name, inner))
            try:
                self._partials[key] = self._checked(partial)
            except NotShown:  # another path joins the two
                return None
        return self._partials[key]

    def _short(self, expr: Expr, within: Range | None, is_top: bool) -> Expr:
        if is_top and self._goal is not None:
            return in_class(within, self._goal)
        return self._shortener.part(expr, within, is_top)

    def _at_once(self, partial: Partial, is_top: bool = False) -> None:
        """With no partial in between. It may show how the derivative stood before it was tidied."""
        of, wrt, *along = partial.symbol.slope.args
        raw = in_class(
            partial.within, self._links.forwards(own_name(of), self._formula(of), wrt, *along)
        )
        partial.form, partial.chain = self._short(raw, partial.within, is_top), None
        if is_top and not self._links.inner_names(self._formula(of), nodes.symbol_of(wrt)):
            raw = self._shortener.tidied(raw)
            if self._length(partial.form) + _WORTH_SHOWING < self._length(raw) < LONGEST:
                partial.chain = raw

    def _through_names(self, partial: Partial, paths: Paths, is_top: bool) -> None:
        slope, top = partial.symbol.slope, paths.top
        is_nameable = isinstance(top, Quantity) or is_call(top)
        is_first_order = not any(map(is_reworded, paths.inner))
        if slope.along is not None or self._graph.axes(top) or not (is_nameable and is_first_order):
            chain = self._forwards(partial, paths)
        elif cut := self._cut(paths, partial.within):
            chain = sp.Add(*(self._product(partial, name) for name in cut))
            partial.through = cut
        elif self._is_tangled(paths, partial.within):
            chain = self._forwards(partial, paths)
        else:
            chain = self._backwards(partial, paths, is_top)
        if top == self._subject and self._formula(top).is_Add:  # a term's weight is no line
            weights = (p for p in partial.uses if not (p.symbol.axes or p.form.has(Quantity)))
            chain = chain.xreplace({p.symbol: p.form for p in weights if p.form.is_Atom})
        partial.uses = [p for p in dict.fromkeys(partial.uses) if chain.has(p.symbol)]
        if partial.uses:
            partial.chain = chain
            if is_top and self._goal is not None:
                self._assembler.with_one_weight(partial)
                partial.form = in_class(partial.within, self._goal)
            else:
                partial.form = self._assembler.put_together(partial, is_top, self._is_deep)

    def _cut(self, paths: Paths, within: Range | None) -> list[Quantity]:
        """Names that all paths go through, if the derivative is best split at them."""
        var, below_top = paths.var, paths.inner[paths.top]
        diagonal = [name for name in paths.names if self._links.is_diagonal(name, var)]
        shown = paths.cut([q for q in diagonal if self._authors(nodes.Slope(q, var), within)]) or []
        if len(shown) == 1:
            return shown
        for name in diagonal:
            joins_paths = len(paths.inner[name]) > 1
            if name.axes:  # it picks from a Jacobian, which then needs no line of its own
                joins_paths = name.axes < var.axes and not set(paths.inner[name]) <= set(diagonal)
            is_argument = below_top == [name] and not name.axes and self._formula(name).is_Mul
            if paths.inner[name] and joins_paths and not is_argument and paths.cut([name]):
                return [name]
        is_apart = not any(a in self._graph.reach(b) for a in shown for b in shown if a != b)
        return shown if is_apart else []

    def _is_tangled(self, paths: Paths, within: Range | None) -> bool:
        """Whether a reader would take a partial in some name for one with the others held."""
        entered = paths.direct & paths.inner.keys()
        has_scalars = not (paths.var.axes and any(name.axes for name in paths.names))
        if has_scalars and any(paths.inner[name] for name in entered - {paths.top}):
            return not self._is_deep and bool(paths.var.axes or not isinstance(paths.var, Quantity))
        if any(name.axes for name in paths.inner[paths.top]):
            return False
        if not paths.var.axes and not any(name.axes for name in paths.names):
            return any(paths.inner[name] for name in entered)
        is_plain = all(self._links.is_diagonal(name, paths.var) for name in paths.names)
        shown = (self._authors(nodes.Slope(q, paths.var), within) for q in paths.inner[paths.top])
        return is_plain and any(shown) and any(paths.inner[name] for name in entered)

    def _use(self, partial: Partial, *slope: Expr, is_own_sample: bool = True) -> Quantity:
        used = self._partial(nodes.Slope(*slope), partial.within if is_own_sample else None)
        partial.uses.append(used)
        return used.symbol

    def _outer(self, partial: Partial, name: Quantity) -> Quantity:
        """The derivative in a name. It is for the same class only if it is for the same sample."""
        of, var = partial.symbol.slope.args[0], partial.symbol.slope.symbol
        return self._use(partial, of, name, is_own_sample=self._links.is_diagonal(name, var))

    def _product(self, partial: Partial, name: Quantity) -> Expr:
        """The path through one name as two partials, summed over the entries that it takes."""
        var, outer = partial.symbol.slope.symbol, self._outer(partial, name)
        coupled = (name.axes & var.axes) - self._links.own_entry_axes(name, var)
        twins = {axis: unused(axis, name.axes | var.axes) for axis in sorted(coupled)}
        moves = {axis: twin.position for axis, twin in twins.items()}
        term = nodes.Read.of(outer, moves) * self._use(partial, nodes.Read.of(name, moves), var)
        summed = {*(name.axes - var.axes), *twins.values()}
        term = total_over(term, sorted(summed, reverse=True))
        if twins:
            self._assembler.contracted[term] = self._links.backwards(name, outer, var)
        return term

    def _backwards(self, partial: Partial, paths: Paths, is_top: bool) -> Expr:
        """From the derivatives in the names that the variable enters."""
        var, products, written = paths.var, [], []
        for name in reversed(paths.names) if self._is_deep else ():
            self._outer(partial, name)  # in this order, none waits on a long chain of others
        if paths.top in paths.direct:
            written.append(self._direct(paths.top, var))
        partial.through = [name for name in paths.names if name in paths.direct]
        for name in partial.through:
            if not paths.inner[name] and self._deserves_a_line(name, var, is_top):
                products.append(self._product(partial, name))
            else:
                written.append(self._links.backwards(name, self._outer(partial, name), var))
        terms = (self._shortener.link(in_class(partial.within, x), partial.within) for x in written)
        return sp.Add(*products, *terms)

    def _deserves_a_line(self, name: Quantity, var: Var, is_top: bool) -> bool:
        """Whether the name's derivative is shown alone. That of a linear layer is seen at once."""
        if not name.axes:
            return True
        others = name.axes ^ var.axes
        if self._is_deep or any(axis.hidden or axis.base is not axis for axis in others):
            return False
        if not self._links.is_diagonal(name, var):
            slope = self._direct(name, var)
            return name.axes == var.axes and (slope.has(var) or slope.has(name))
        return is_top and var in self._graph.reach(self._direct(name, var))

    def _forwards(self, partial: Partial, paths: Paths) -> Expr:
        """From the derivatives of the names in its own formula."""
        of, wrt, *along = partial.symbol.slope.args
        var, formula = paths.var, in_class(partial.within, self._formula(of))
        slopes: dict[Quantity, Expr] = {}
        for name in paths.names if self._is_deep else ():
            if along or self._links.is_diagonal(name, var):
                self._use(partial, name, var, *along, is_own_sample=False)
        for name in self._links.inner_names(formula, var):
            if name not in paths.inner[of]:
                slopes[name] = S.Zero
            elif (
                along
                or self._links.is_diagonal(name, var)
                or self._is_own_entry(name, formula, wrt)
            ):
                is_own = wrt == var and not (along and self._is_summed(name, formula))
                slopes[name] = self._use(partial, name, var, *along, is_own_sample=is_own)
        chain = self._links.forwards(
            own_name(of), formula, wrt, along[0] if along else None, slopes
        )
        partial.through = [name for name, slope in slopes.items() if slope != 0]
        terms = by_partial(in_class(partial.within, chain), set(slopes.values()) - {S.Zero})
        if any(key.has(nodes.Reduction, sp.Piecewise, nodes.Cases) for key in terms):
            return self._shortener.link(in_class(partial.within, chain), partial.within)
        return sp.Add(*(self._shortener.link(x, partial.within) * key for key, x in terms.items()))

    @staticmethod
    def _is_summed(name: Quantity, formula: Expr) -> bool:
        return any(part.has(name) for part in formula.atoms(nodes.Reduction, nodes.Read))

    def _is_own_entry(self, name: Quantity, formula: Expr, wrt: Expr) -> bool:
        """Whether the formula needs only the diagonal of the name's Jacobian."""
        return isinstance(wrt, Var) and wrt.axes <= name.axes and not self._is_summed(name, formula)

"""Translates expressions into the algebra of atoms, applying the identities of each function."""

import itertools
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy import Expr

from derive.core import nodes
from derive.core.graph import Graph
from derive.core.indices import Size
from derive.core.symbols import Index, Labels, Quantity, bounds
from derive.core.variable import Var
from derive.functions import Phi, Phi_inv, phi, sigmoid
from derive.verify.algebra import (
    BASE,
    ONE,
    Algebra,
    Monomial,
    Poly,
    add,
    as_number,
    multiply,
    number,
    scale,
    single,
    subtract,
)

Scope = Mapping[Var, Poly]  # the values of labels and of bound variables

_ODD = (sp.sign, sp.atan, sp.asin)
_REWRITES: dict[type, Callable[..., Expr]] = {
    phi: lambda x: phi(x).spelled_out(),
    sigmoid: lambda x: 1 / (1 + sp.exp(-x)),
    sp.erf: lambda x: 2 * Phi(sp.sqrt(2) * x) - 1,
    sp.erfc: lambda x: 2 - 2 * Phi(sp.sqrt(2) * x),
    sp.erfinv: lambda x: Phi_inv((1 + x) / 2) / sp.sqrt(2),
    sp.sinh: lambda x: (sp.exp(x) - sp.exp(-x)) / 2,
    sp.cosh: lambda x: (sp.exp(x) + sp.exp(-x)) / 2,
    sp.tanh: lambda x: 1 - 2 / (sp.exp(2 * x) + 1),
    sp.sech: lambda x: 2 / (sp.exp(x) + sp.exp(-x)),
    sp.asinh: lambda x: sp.log(x + sp.sqrt(x**2 + 1)),
    sp.atanh: lambda x: (sp.log(1 + x) - sp.log(1 - x)) / 2,
    sp.tan: lambda x: sp.sin(x) / sp.cos(x),
}


class Unknown(Exception):
    """The expression holds something that the algebra cannot represent."""


class Canonical:
    """One proof's atoms. `labels` split every batch into cells; `opaque` names stay folded."""

    def __init__(self, graph: Graph, symbols: Collection[Var], opaque: Collection[Var]) -> None:
        self.algebra = Algebra()
        self.graph, self.opaque = graph, opaque
        self.labels = sorted((y for y in symbols if isinstance(y, Labels)), key=lambda y: y.name)
        self.occupied = {frozenset(n.range.conditions) for n in symbols if isinstance(n, Size)}
        self.zeros: list[Poly] = []  # each root's equation, at that root
        self._memo: dict[Any, Poly] = {}

    def convert(self, expr: Expr, scope: Scope) -> Poly:
        if expr in scope:
            return scope[expr]
        reach = self.graph.reach(expr)
        key = (expr, *((var, *value.items()) for var, value in scope.items() if var in reach))
        if key not in self._memo:
            self._memo[key] = self._convert(expr, scope)
        return self._memo[key]

    def _convert(self, expr: Expr, scope: Scope) -> Poly:
        algebra = self.algebra
        if expr.is_Rational:
            return number(Fraction(expr.p, expr.q))
        if expr == sp.E:
            return algebra.exp(ONE)
        if expr.is_NumberSymbol:
            return single(algebra.atom(expr, positive=expr.is_positive))
        if isinstance(expr, Var):
            return self._symbol(expr, scope)
        if isinstance(expr, nodes.Node):
            return self._node(expr, scope)
        if isinstance(expr, sp.Integral):
            return self._integral(expr, scope)
        if isinstance(expr, sp.Piecewise):
            return self._piecewise(expr, scope)
        if type(expr) in _REWRITES:
            return self.convert(_REWRITES[type(expr)](*expr.args), scope)
        if not expr.args or not isinstance(
            expr, sp.Add | sp.Mul | sp.Pow | sp.Function | sp.Max | sp.Min
        ):
            raise Unknown(expr)
        args = [self.convert(arg, scope) for arg in expr.args]
        if expr.is_Add:
            return add(*args)
        if expr.is_Mul:
            return multiply(*args)
        if expr.is_Pow:
            return self._power(expr, *args)
        return self._function(type(expr), args)

    def _symbol(self, var: Var, scope: Scope) -> Poly:
        if isinstance(var, Size):
            return add(*(self._count(var, cell, scope) for cell in self._cells(var)))
        if isinstance(var, Quantity) and var not in self.opaque:
            poly = self.convert(self.graph.formula(var), scope)
            # What is assumed of a name holds at its own value only, not at a bound variable's.
            if (
                var.is_positive
                and all(isinstance(bound, Labels) for bound in scope)
                and not var.axes
            ):
                self.algebra.assume_positive(poly)
            return poly
        low, high, low_open, high_open = bounds(var.domain)
        inside = low.is_Rational and high.is_Rational and low_open and high_open
        return single(
            self.algebra.atom(
                var,
                free=var.axes,
                positive=bool(var.is_positive),
                nonnegative=bool(var.is_nonnegative),
                between=(Fraction(low.p, low.q), Fraction(high.p, high.q)) if inside else None,
            )
        )

    def _power(self, expr: Expr, base: Poly, exponent: Poly) -> Poly:
        algebra = self.algebra
        if (fixed := as_number(exponent)) is not None:
            return algebra.power(base, fixed)
        if expr.base.is_positive or algebra.overall_sign(base) == "+":
            return algebra.exp(multiply(exponent, algebra.log(base)))
        return single(algebra.atom(sp.Pow, base, exponent))

    def _function(self, head: type, args: list[Poly]) -> Poly:
        algebra, x = self.algebra, args[0]
        if head is sp.exp:
            return algebra.exp(x)
        if head is sp.log:
            return algebra.log(x)
        if head is sp.Abs:
            return self._absolute(x)
        if head in (sp.Max, sp.Min):
            for other in args[1:]:
                gap = scale(self._absolute(subtract(x, other)), 1 if head is sp.Max else -1)
                x = scale(add(x, other, gap), Fraction(1, 2))
            return x
        if head in (sp.sin, sp.cos):
            i = algebra.imaginary_unit()
            ahead, back = (algebra.exp(multiply(i, scale(x, sign))) for sign in (1, -1))
            twice = add(ahead, back) if head is sp.cos else multiply(i, subtract(back, ahead))
            return scale(twice, Fraction(1, 2))
        if head is Phi:
            return self._cdf(x)
        if head is Phi_inv:
            return self._quantile(x)
        if head in _ODD and (mirror := algebra.find(head, scale(x, -1))) is not None:
            return scale(single(mirror), -1)
        return single(algebra.atom(head, *args))

    def _absolute(self, x: Poly) -> Poly:
        for sign in (1, -1):
            if self.algebra.overall_sign(scale(x, sign)):
                return scale(x, sign)
        return self.algebra.power(multiply(x, x), Fraction(1, 2))

    def _cdf(self, x: Poly) -> Poly:
        algebra = self.algebra
        if algebra.is_zero(x):
            return number(Fraction(1, 2))
        for k, quantile in algebra.with_head(Phi_inv):
            if algebra.equal(x, single(k)):
                return quantile.args[0]
            if algebra.is_zero(add(x, single(k))):
                return subtract(ONE, quantile.args[0])
        if (mirror := algebra.find(Phi, scale(x, -1))) is not None:
            return subtract(ONE, single(mirror))
        return single(algebra.atom(Phi, x, positive=True, between=(Fraction(0), Fraction(1))))

    def _quantile(self, p: Poly) -> Poly:
        algebra, rest = self.algebra, subtract(ONE, p)
        if algebra.equal(p, rest):
            return {}
        for k, cdf in algebra.with_head(Phi):
            if algebra.equal(p, single(k)):
                return cdf.args[0]
            if algebra.equal(rest, single(k)):
                return scale(cdf.args[0], -1)
        if (mirror := algebra.find(Phi_inv, rest)) is not None:
            return scale(single(mirror), -1)
        return single(algebra.atom(Phi_inv, p))

    def _piecewise(self, expr: sp.Piecewise, scope: Scope) -> Poly:
        total: Poly = {}
        remaining = ONE
        for value, condition in expr.args:
            holds = self._truth(condition, scope)
            if weight := multiply(remaining, holds):
                total = add(total, multiply(weight, self.convert(value, scope)))
            remaining = multiply(remaining, subtract(ONE, holds))
        return total

    def _truth(self, condition: Any, scope: Scope) -> Poly:
        if condition == sp.true:
            return ONE
        if not condition.is_Relational:
            raise Unknown(condition)
        gap = self.convert(condition.lhs - condition.rhs, scope)
        if (fixed := as_number(gap)) is not None:
            return number(bool(condition.func(sp.Rational(fixed), 0)))
        return single(self.algebra.atom(condition.rel_op, gap, nonnegative=True))

    def _node(self, expr: nodes.Node, scope: Scope) -> Poly:
        if isinstance(expr, nodes.Unfloored):
            return ONE
        if isinstance(expr, nodes.Iverson | nodes.Cases):
            label = as_number(self.convert(expr.args[0], scope))
            if label not in (1, -1):
                raise Unknown(expr)
            if isinstance(expr, nodes.Iverson):
                return number(label == expr.args[1])
            return self.convert(expr.args[1 if label == 1 else 2], scope)
        if isinstance(expr, nodes.Mean):
            return self._mean(expr, scope)
        if isinstance(expr, nodes.Root):
            return self._root(expr, scope)
        if isinstance(expr, nodes.Dot | nodes.Transposed | nodes.Identity):
            if all(isinstance(arg, Var) for arg in expr.args):
                head = (type(expr), *sp.ordered(expr.args))
                return single(self.algebra.atom(head, free=self.graph.axes(expr)))
        raise Unknown(expr)

    def _cells(self, size: Size) -> list[dict[Var, int]]:
        """Each combination of labels that a member of this batch can have."""
        known = dict(size.range.conditions)
        labels = [y for y in self.labels if size.range.axis in y.axes]
        choices = itertools.product(*([known[y]] if y in known else [1, -1] for y in labels))
        return [dict(zip(labels, choice, strict=True)) for choice in choices]

    def _count(self, size: Size, cell: dict[Var, int], scope: Scope) -> Poly:
        if size.range.points is not None:
            return self.convert(size.range.points, scope)
        occupied = not cell or frozenset(cell.items()) in self.occupied
        head = ("count", size.range.axis, *cell.items())
        return single(self.algebra.atom(head, positive=occupied, nonnegative=True))

    def _mean(self, mean: nodes.Mean, scope: Scope) -> Poly:
        algebra, size, axis, sums = self.algebra, mean.args[1], mean.range.axis, []
        for cell in self._cells(size):
            body = self.convert(mean.body, {**scope, **{y: number(v) for y, v in cell.items()}})
            count = self._count(size, cell, scope)
            for varying, constant in self._linear(body, axis).items():
                term, total = {varying: Fraction(1)}, count
                if varying:
                    sign = algebra.sign(term)
                    atom = algebra.atom(
                        ("sum", axis, *cell.items()),
                        term,
                        free=algebra.free([term]) - {axis},
                        positive=sign == "+" and algebra.sign(count) == "+",
                        nonnegative=sign is not None,
                        real=algebra.is_real(term),
                    )
                    total = single(atom)
                sums.append(multiply(constant, total))
        return multiply(add(*sums), algebra.power(self.convert(size, scope), Fraction(-1)))

    def _linear(self, poly: Poly, along: Any) -> dict[Monomial, Poly]:
        """`poly` as constants times the monomials that vary `along` an axis or variable."""
        split: dict[Monomial, Poly] = {}
        for monomial, weight in self._partial_fractions(poly, along).items():
            varying = tuple(p for p in monomial if along in self.algebra.atoms[p[0]].free)
            constant = tuple(p for p in monomial if p not in varying)
            split.setdefault(varying, {})[constant] = weight
        return split

    def _partial_fractions(self, poly: Poly, along: Any) -> Poly:
        """Rewrite x / (x + c) as 1 - c / (x + c), so that equal sums get equal atoms."""
        algebra, pending = self.algebra, poly
        done: Poly = {}
        while pending:
            parts = []
            for monomial, weight in pending.items():
                term = {monomial: weight}
                if (unity := self._unity(dict(monomial), along)) is None:
                    done = add(done, term)
                else:
                    parts.append(multiply(term, unity))
            pending = algebra._tidy(add(*parts))
        return done

    def _unity(self, powers: dict[int, Any], along: Any) -> Poly | None:
        """A form of 1 whose product with this monomial is closer to partial fractions."""
        algebra = self.algebra
        for k, power in powers.items():
            atom = algebra.atoms[k]
            if atom.head != BASE or along not in atom.free:
                continue
            value = atom.args[0]
            if power >= 1:
                return multiply(value, single(k, -1))
            moving = [m for m in value if along in algebra.free([{m: Fraction(1)}])]
            if power > -1 or len(value) != 2 or len(moving) != 1:
                continue
            lead = {moving[0]: value[moving[0]]}
            rest = subtract(value, lead)
            x, step = next(pair for pair in moving[0] if along in algebra.atoms[pair[0]].free)
            if powers.get(x, 0) >= step:
                return multiply(subtract(single(k), rest), algebra.power(lead, Fraction(-1)))
            if powers.get(x, 0) < 0 and algebra.sign(rest) == "+":
                return multiply(subtract(single(k), lead), algebra.power(rest, Fraction(-1)))
        return None

    def _bound(self, scope: Scope) -> tuple[Any, Poly]:
        """A variable named by its depth, so that the author's choice of letter does not matter."""
        name = ("bound", sum(not isinstance(var, Labels | Index) for var in scope))
        return name, single(self.algebra.atom(name, free=frozenset({name})))

    def _integral(self, integral: sp.Integral, scope: Scope) -> Poly:
        algebra, ((var, *ends),) = self.algebra, integral.limits
        if var in scope:
            raise Unknown(integral)
        name, x = self._bound(scope)
        finite = [self.convert(end, scope) for end in ends if not end.is_infinite]
        head = ("integral", name, *(end if end.is_infinite else None for end in ends))
        terms = []
        body = self.convert(integral.function, {**scope, var: x})
        for varying, constant in self._linear(body, name).items():
            args = ({varying: Fraction(1)}, *finite)
            if not varying and len(finite) == 2:
                value = subtract(finite[1], finite[0])
            else:
                free, real = algebra.free(args) - {name}, algebra.is_real(args[0])
                value = single(algebra.atom(head, *args, free=free, real=real))
            terms.append(multiply(constant, value))
        return add(*terms)

    def _root(self, root: nodes.Root, scope: Scope) -> Poly:
        algebra, (residual, var) = self.algebra, root.args
        if var in scope:
            raise Unknown(root)
        name, x = self._bound(scope)
        equation, head = self.convert(residual, {**scope, var: x}), ("root", name, var.domain)
        found = algebra.find(head, scale(equation, -1))
        if found is None:
            found = algebra.atom(head, equation, free=algebra.free([equation]) - {name})
        if not self.graph.axes(root):  # a mean in the equation would capture a per-sample root
            self.zeros.append(self.convert(residual, {**scope, var: single(found)}))
        return single(found)

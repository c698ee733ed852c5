"""Writes an integrand in the primitives, with the oracle's numbers for all that is constant."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

import sympy as sp
from flint import arb
from mpmath import mp
from sympy import Expr

from derive import functions
from derive.core import nodes
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.functions.incomplete import beta_cdf
from derive.oracle.compiler import Compiler, Outside
from derive.oracle.enclosure import formula as forms
from derive.oracle.enclosure.formula import Formula, NoEnclosure, X, call, number, select
from derive.oracle.enclosure.spans import INFINITY, Ball, cdf_at
from derive.oracle.frame import Frame, Place
from derive.oracle.special import Real

Moving = Mapping[Var, Callable[[Place], Formula]]


def to_ball(x: Real) -> Ball:
    if mp.isinf(x):
        return INFINITY if x > 0 else -INFINITY
    if mp.isnan(x):
        raise NoEnclosure("a constant in it is NaN")
    negative, mantissa, exponent, _ = x._mpf_
    return arb((-int(mantissa) if negative else int(mantissa), int(exponent)))


def to_real(ball: Ball) -> Real:
    """The midpoint, with all its digits."""
    if not ball.is_finite():
        return mp.inf if ball > 0 else mp.ninf
    mantissa, exponent = ball.mid().man_exp()
    with mp.workprec(mantissa.bit_length() + 1):
        return mp.mpf((int(mantissa), int(exponent)))


def _exp(x: Formula) -> Formula:
    return call("exp", x)


def _log(x: Formula) -> Formula:
    return call("log", x)


def _asin(x: Formula) -> Formula:
    return call("atan", x / (((x + 1) * (-x + 1)) ** 0.5 + 1)) * 2


def _asinh(x: Formula) -> Formula:
    right, left = (_log((x**2 + 1) ** 0.5 + side) for side in (x, -x))
    return select(x, -left, right, right)


def _cdf(head: str, *args: Formula) -> Formula:
    *shapes, x = args
    if not all(shape.head == "number" and shape.value > 0 for shape in shapes):
        raise NoEnclosure(f"there is no bound for {head} with shapes that vary in an integrand")
    if x.head == "number":
        return number(cdf_at(x.value, *(shape.value for shape in shapes)))
    return call(head, x, *shapes)


FORMULAS: dict[type, Callable[..., Formula]] = {
    sp.Add: forms.add,
    sp.Mul: forms.multiply,
    sp.Pow: Formula.__pow__,
    sp.exp: _exp,
    sp.log: _log,
    functions.phi: forms.phi,
    functions.sigmoid: forms.sigmoid,
    functions.Phi: lambda x: call("Phi", x),
    functions.Phi_inv: lambda p: call("Phi_inv", p),
    sp.erf: lambda x: call("Phi", x * arb(2).sqrt()) * 2 - 1,
    sp.erfc: lambda x: call("Phi", x * -arb(2).sqrt()) * 2,
    sp.erfinv: lambda x: call("Phi_inv", (x + 1) / 2) / arb(2).sqrt(),
    sp.sin: lambda x: call("sin", x),
    sp.cos: lambda x: call("cos", x),
    sp.tan: lambda x: call("sin", x) / call("cos", x),
    sp.cot: lambda x: call("cos", x) / call("sin", x),
    sp.sec: lambda x: call("cos", x) ** -1,
    sp.csc: lambda x: call("sin", x) ** -1,
    sp.atan: lambda x: call("atan", x),
    sp.asin: _asin,
    sp.acos: lambda x: -_asin(x) + arb.pi() / 2,
    sp.sinh: lambda x: (_exp(x) - _exp(-x)) / 2,
    sp.cosh: lambda x: (_exp(x) + _exp(-x)) / 2,
    sp.tanh: lambda x: forms.sigmoid(x * 2) * 2 - 1,
    sp.coth: lambda x: (forms.sigmoid(x * 2) * 2 - 1) ** -1,
    sp.sech: lambda x: (_exp(x) + _exp(-x)) ** -1 * 2,
    sp.csch: lambda x: (_exp(x) - _exp(-x)) ** -1 * 2,
    sp.asinh: _asinh,
    sp.acosh: lambda x: _log(x + ((x - 1) * (x + 1)) ** 0.5),
    sp.atanh: lambda x: (_log(x + 1) - _log(-x + 1)) / 2,
    sp.loggamma: lambda x: call("loggamma", x),
    sp.gamma: lambda x: _exp(call("loggamma", x)),
    sp.polygamma: lambda order, x: call("polygamma", x, order),
    functions.gammainc: partial(_cdf, "gammainc"),
    beta_cdf: partial(_cdf, "betainc"),
    sp.floor: lambda x: call("floor", x),
    sp.ceiling: lambda x: -call("floor", -x),
    sp.Abs: lambda x: select(x, -x, x, x),
    sp.sign: lambda x: select(x, number(-1), number(0), number(1)),
    sp.Heaviside: lambda x, at_zero: select(x, number(0), at_zero, number(1)),
    sp.Max: lambda *args: reduce(lambda a, b: select(a - b, b, a, a), args),
    sp.Min: lambda *args: reduce(lambda a, b: select(a - b, a, a, b), args),
}

# Whether each relation holds where left - right is negative, zero and positive.
_RELATIONS = {"<": "100", "<=": "110", ">": "001", ">=": "011", "==": "010", "!=": "101"}


def integrand(compiler: Compiler, body: Expr, var: Var, frame: Frame, place: Place) -> Formula:
    return _Translator(compiler, frame, {var: lambda _: X})(body, place)


class _Translator:
    """`moving` gives a formula for each symbol whose value is not the frame's."""

    def __init__(self, compiler: Compiler, frame: Frame, moving: Moving) -> None:
        self.compiler, self.graph, self.frame = compiler, compiler.graph, frame
        self.moving = moving
        self._done: dict[Any, Formula] = {}

    def __call__(self, expr: Expr, place: Place) -> Formula:
        key = (expr, *place.items())
        if key not in self._done:
            self._done[key] = self._translate(expr, place)
        return self._done[key]

    def _with(self, moving: Moving, entry: Place | None = None) -> "_Translator":
        frame = self.frame.child({}, entry=entry)
        return _Translator(self.compiler, frame, {**self.moving, **moving})

    def _translate(self, expr: Expr, place: Place) -> Formula:
        if expr in self.moving:
            return self.moving[expr](place)
        fixed = isinstance(expr, Quantity) and expr in self.frame.sources
        if fixed or self.graph.reach(expr).isdisjoint(self.moving):
            return number(to_ball(self.compiler(expr)(self.frame, place)))
        if isinstance(expr, Quantity):
            value = self(self.graph.formula(expr), place)
            if expr.floor is None or expr.floor not in self.frame.sources:
                return value
            return FORMULAS[sp.Max](value, self(expr.floor, place))
        if isinstance(expr, sp.Piecewise):
            *cases, (last, otherwise) = expr.args
            value = self(last, place)
            if otherwise != sp.true:  # where no case applies there is no value, and so no bound
                value = self._choose(otherwise, value, _log(X * X * -1), place)
            for branch, condition in reversed(cases):
                value = self._choose(condition, self(branch, place), value, place)
            return value
        if isinstance(expr, nodes.Node):
            return self._node(expr, place)
        if type(expr) not in FORMULAS:
            record = functions.record_of(expr)
            if record is None or record.expansion is None:
                raise NoEnclosure(f"there is no bound for {type(expr).__name__} in an integrand")
            return self(record.expansion(*expr.args), place)
        return FORMULAS[type(expr)](*(self(arg, place) for arg in expr.args))

    def _choose(self, condition: Any, then: Formula, otherwise: Formula, place: Place) -> Formula:
        if isinstance(condition, sp.And):
            return reduce(lambda v, c: self._choose(c, v, otherwise, place), condition.args, then)
        if isinstance(condition, sp.Or):
            return reduce(lambda v, c: self._choose(c, then, v, place), condition.args, otherwise)
        if not condition.is_Relational:
            raise NoEnclosure(f"there is no bound for the condition {condition}")
        switch = self(condition.lhs, place) - self(condition.rhs, place)
        return select(switch, *((otherwise, then)[int(k)] for k in _RELATIONS[condition.rel_op]))

    def _node(self, expr: nodes.Node, place: Place) -> Formula:
        if isinstance(expr, nodes.Cases):
            return self(expr.args[1 if self(expr.args[0], place).equals(1) else 2], place)
        if isinstance(expr, nodes.Reduction):
            return self._reduce(expr, place)
        if isinstance(expr, nodes.Read):
            own = self.graph.axes(expr.args[0])
            moves = {a: self._position(to, place) for a, to in expr.moves.items() if a in own}
            return self(expr.args[0], {**place, **moves})
        if isinstance(expr, nodes.At):

            def source(var: Var, value: Expr) -> Callable[[Place], Formula]:
                return lambda at: self(value, {**place, **at} if var.axes else place)

            moved = {var: source(var, value) for var, value in expr.values.items()}
            return self._with(moved)(expr.args[0], place)
        if isinstance(expr, nodes.Slope):
            return self._slope(expr, place)
        if isinstance(expr, nodes.Unfloored) and expr.args[0].floor not in self.frame.sources:
            return number(1)
        raise NoEnclosure(f"there is no bound for {type(expr).__name__} in an integrand")

    def _reduce(self, expr: nodes.Reduction, place: Place) -> Formula:
        members = self.compiler.weighted(expr)(self.frame, place)
        terms = [(self(expr.body, {**place, expr.range.axis: i}), k) for i, k in members]
        if isinstance(expr, nodes.Product):
            return forms.multiply(*(term**k for term, k in terms))
        if not terms and not isinstance(expr, nodes.Total):
            raise Outside("a class is empty")
        if isinstance(expr, nodes.Largest):
            return FORMULAS[sp.Max](*(term for term, _ in terms))
        total = forms.add(*(term * k for term, k in terms))
        return total / sum(k for _, k in terms) if isinstance(expr, nodes.Mean) else total

    def _position(self, expr: Expr, place: Place) -> int:
        return self.compiler.position(expr)(self.frame, place)

    def _slope(self, expr: nodes.Slope, place: Place) -> Formula:
        wrt, step = expr.args[1], Formula("step")
        moves = wrt.moves if isinstance(wrt, nodes.Read) else {}
        wrt = wrt.args[0] if moves else wrt
        axes = () if expr.along is not None else wrt.axes
        entry = {axis: self._position(moves.get(axis, axis.position), place) for axis in axes}

        def moved(at: Place) -> Formula:
            if expr.along is not None:
                return self(wrt, at) + step * self(expr.along, at)
            return self(wrt, at) + step * int(all(at[axis] == i for axis, i in entry.items()))

        inner = self._with({wrt: moved}, entry)(expr.args[0], place)
        return forms.slope(inner, step).replaced({step: number(0)})

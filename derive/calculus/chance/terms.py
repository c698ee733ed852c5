"""The variables that an expectation binds, and the form in which its value is given."""

import sys
from functools import lru_cache

import sympy as sp
from sympy import Expr, S

from derive.calculus.polynomials import on_arithmetic
from derive.calculus.rewriting import factored
from derive.core.chance import StandIn
from derive.core.expressions import STEPS
from derive.core.symbols import bounds
from derive.core.variable import Var
from derive.distributions import Law

JUMPS = (sp.Piecewise, *STEPS)
_LONGEST = 400  # operations in a formula that is still worth factoring


def tidied(expr: Expr) -> Expr:
    """The shortest of a few forms that differ by the laws of arithmetic alone."""
    forms = [_merged(expr)]
    if sp.count_ops(expr) <= _LONGEST:
        opened = sp.Add(*map(_merged, sp.Add.make_args(on_arithmetic(expr, _multiplied_out))))
        forms += [opened, on_arithmetic(opened, sp.factor)]
    return min((*forms, *map(factored, forms)), key=sp.count_ops)


def _multiplied_out(expr: Expr) -> Expr:
    """Divisors stay as they are."""
    held = {p: sp.Dummy() ** -p.exp for p in sp.ordered(expr.atoms(sp.Pow)) if p.exp.is_negative}
    back = {new.as_base_exp()[0]: 1 / old.base for old, new in held.items()}
    return sp.expand(expr.xreplace(held), power_exp=False).xreplace(back)


def _merged(expr: Expr) -> Expr:
    """With one exponential in each product."""
    if not (expr.is_Add or expr.is_Mul):
        return expr
    parts = [_merged(arg) for arg in expr.args]
    powers, others = sp.sift(parts, lambda part: isinstance(part, sp.exp), binary=True)
    if expr.is_Add or len(powers) < 2:
        return expr.func(*parts)
    return sp.Mul(*others, sp.exp(tidied(sp.Add(*(power.args[0] for power in powers)))))


def standardised(law: Law, *beside: Expr) -> tuple[Var, Expr, Law]:
    """A variable with the law's standard form, the law's own variable in it, and that form."""
    standard = law.standardised(sp.Dummy())[1]
    symbols = sp.Tuple(law, *beside).atoms(Var)
    taken = {text for x in symbols if not x.is_local for text in (x.name, x.tex[:1])}
    letters = "nmj" if law.is_discrete else "zuvw"
    z = _variable(next((letter for letter in letters if letter not in taken), "xi"), standard, None)
    return z, law.standardised(z)[0], standard


def stand_in(entry: Expr, law: Law) -> Var:
    """A scalar for an expectation to bind, in place of a random variable or one of its entries."""
    name = entry if isinstance(entry, Var) else entry.args[0]
    return _variable(name.name, law, entry)


@lru_cache(maxsize=1024)
def _variable(name: str, law: Law, entry: Expr | None) -> Var:
    """The same each time, so that equal expectations are equal formulas."""
    ends = zip(law.support, (-sp.oo, sp.oo), strict=True)
    low, high = (end if end.is_number else far for end, far in ends)
    domain = S.Naturals0 if law.is_discrete else sp.Interval.open(low, high)
    var = StandIn(name, **bounds(domain).facts)
    var.domain, var.entry, var.is_local = domain, entry, True
    var.serial = sys.maxsize  # it outlives a derivation, so its age may not decide any order
    return var

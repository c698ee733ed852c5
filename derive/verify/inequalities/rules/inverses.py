"""Rules that undo a root, a logarithm or an exponential, or change a variable."""

import sympy as sp
from sympy import Expr, S

from derive.verify.inequalities.polynomials import Multivariate
from derive.verify.inequalities.search import Goal, ProofSearch
from derive.verify.inequalities.smoothness import has_value
from derive.verify.inequalities.terms import Jump, nodes_of, symbols_of, weight_of


def _two_sides(polynomial: Multivariate, t: Expr) -> list[tuple[Expr, Expr]]:
    """Both ways to write it as left - right, with every power of `t` on one side."""
    without = polynomial.by_power(t).get(0, S.Zero)
    return [(polynomial.expr - without, -without), (without, without - polynomial.expr)]


def roots(search: ProofSearch, goal: Goal) -> bool:
    """What is not negative is the larger of two numbers if its power is."""
    if (polynomial := search.polynomial(goal)) is None:
        return False
    for t in polynomial.degrees:
        if t.is_Pow and t.exp.is_Rational and t.exp.q <= 6 and not t.is_number:
            if len(polynomial.by_power(t)) == 2:
                for left, right in _two_sides(polynomial, t):
                    sign = goal.but(left, ">=")
                    if not search.fails_at_a_sample(sign):
                        if search.shows(sign, goal.but(left**t.exp.q - right**t.exp.q)):
                            return True
    return False


def logarithms(search: ProofSearch, goal: Goal) -> bool:
    """Compares two positive sides by their logarithms."""
    if (polynomial := search.polynomial(goal)) is None:
        return False
    for t in polynomial.degrees:
        grows = isinstance(t, sp.exp) or (t.is_Pow and not t.exp.is_Rational)
        if grows and not t.is_number and len(polynomial.by_power(t)) == 2:
            for left, right in _two_sides(polynomial, t):
                signs = Goal(left, ">"), Goal(right, ">")
                if search.shows(*signs) and search.shows(goal.but(sp.log(left) - sp.log(right))):
                    return True
    return False


def exponentials(search: ProofSearch, goal: Goal) -> bool:
    """A sum of logarithms has the sign of its exponential, less 1."""
    if (polynomial := search.polynomial(goal)) is None:
        return False
    logs = [t for t in polynomial.degrees if isinstance(t, sp.log) and not t.is_number]
    if not logs or any(polynomial.degrees[t] > 1 for t in logs):
        return False
    weights = [polynomial.by_power(t)[1] for t in logs]
    if any(weight.has(*logs) for weight in weights):
        return False
    unit = min(weights, key=sp.count_ops)
    if all(search.form(weight / unit).expr.is_Rational for weight in weights):
        if sign := search.sign(unit, strict=True):
            return search.shows(goal.but(search.form(sp.exp(sign * goal.expr / unit) - 1).expr))
    return bool(search.reductions(goal)) and search.shows(goal.but(sp.exp(goal.expr) - 1))


def fewer_symbols(search: ProofSearch, goal: Goal) -> bool:
    """Takes an argument, such as a residual or a ratio, for a symbol."""
    before = len(goal.expr.free_symbols)
    for argument in _arguments(goal.expr):
        u = search.symbols((goal, argument), search.enclose.ends(argument))
        options = [goal.but(goal.expr.xreplace({argument: u}))]
        for v in symbols_of(argument):
            weight = weight_of(argument, v)
            if weight is not None and search.enclose(weight).sign(strict=True):
                value = (u - argument.xreplace({v: S.Zero})) / weight
                if has_value(search, value):
                    options.append(goal.put({v: value}))
        for option in options:
            if not search.fails_at_a_sample(option):
                option = option.but(_tidied(search, option.expr))
                if _essential_symbols(search, option.expr) < before and search.shows(option):
                    return True
    return False


def _arguments(expr: Expr) -> list[Expr]:
    calls = (n for n in nodes_of(expr, branches=False) if not (n.is_Add or n.is_Mul))
    found = (arg for call in calls for arg in call.args[: 1 if isinstance(call, Jump) else None])
    return [arg for arg in dict.fromkeys(found) if len(arg.free_symbols) > 1][:6]


def _tidied(search: ProofSearch, expr: Expr) -> Expr:
    """With each argument in its lowest terms."""
    if not expr.args:
        return expr
    args = [_tidied(search, arg) for arg in expr.args]
    plain = expr.is_Add or expr.is_Mul
    return expr.func(*(args if plain else (search.form(arg).expr for arg in args)))


def _essential_symbols(search: ProofSearch, expr: Expr) -> int:
    unsigned = (
        f.expr for f, _ in search.form(expr).factors if not search.enclose(f.expr).sign(False)
    )
    return len(set().union(*(part.free_symbols for part in unsigned)))

"""Antiderivatives that are proposed for an integrand. None of this is trusted."""

import sympy as sp
from sympy import Expr

from derive.calculus.integrals.gaussian import Gaussian, Leftover
from derive.calculus.signs import Signs
from derive.core.deadline import OutOfTime, deadline
from derive.core.variable import Var
from derive.functions import Phi, phi, record_of

_SYMPY_SECONDS = 2
_WRITTEN_OUT = (sp.erf, sp.erfc, sp.sinh, sp.cosh)


def opened(body: Expr, x: Expr) -> Expr:
    """`body` with the powers and logarithms of its densities written out."""

    def logarithm(inner: Expr) -> Expr:
        inner = inner.replace(phi, lambda z: phi(z).spelled_out())
        factors = sp.Mul.make_args(inner)
        if len(factors) > 1:
            return sp.Add(*map(logarithm, factors)) if all(map(_splits, factors)) else sp.log(inner)
        base, power = inner.as_base_exp()
        return power * sp.log(base) if _splits(base) else sp.log(inner)

    def written_out(call: Expr) -> Expr:
        record = record_of(call)
        if record is None or record.expansion is None:
            return logarithm(call.args[0])
        return record.expansion(*call.args)

    body = body.replace(
        lambda e: e.is_Pow and e.base.is_Mul and e.base.has(x), sp.expand_power_base
    )
    return body.replace(lambda e: isinstance(e, (sp.log, *_WRITTEN_OUT)) and e.has(x), written_out)


def _splits(factor: Expr) -> bool:
    """The proof decides whether the factors are positive; this only leaves out the hopeless."""
    return not factor.is_negative and not (factor.is_Symbol and not factor.is_nonnegative)


def by_rules(body: Expr, x: Var, signs: Signs, upper: bool) -> tuple[Expr, list[Leftover]] | None:
    if found := Gaussian(x, signs, upper).antiderivative(body):
        return found
    if not x.is_positive:
        return None
    u = sp.Dummy(real=True)  # powers of x and log-normal densities are exponentials in log(x)
    moved = sp.expand_power_base(body.xreplace({x: sp.exp(u)}) * sp.exp(u))
    found = Gaussian(u, signs, upper).antiderivative(opened(moved, u))
    if found is None or found[1]:
        return None
    function = found[0].replace(
        lambda e: isinstance(e, sp.exp) and not (e.args[0] / u).has(u),
        lambda e: x ** (e.args[0] / u),
    )
    return function.xreplace({u: sp.log(x)}), []


def by_sympy(body: Expr, x: Var) -> Expr | None:
    constant, varying = body.as_independent(x, as_Add=False)
    plain = {s: sp.Dummy(**s.assumptions0) for s in sorted(varying.free_symbols, key=str)}
    varying = varying.replace(lambda e: hasattr(e, "spelled_out"), lambda e: e.spelled_out())
    try:
        with deadline(_SYMPY_SECONDS) as own:
            function = sp.integrate(varying.xreplace(plain), plain.get(x, x), meijerg=False)
    except OutOfTime:
        if not own.has_passed:
            raise
        return None
    except (NotImplementedError, sp.PolynomialError):
        return None
    function = function.replace(sp.erf, lambda z: 2 * Phi(sp.sqrt(2) * z) - 1)
    unknown = (record_of(call) is None for call in function.atoms(sp.Function))
    if function.has(sp.Integral, sp.I) or any(unknown):
        return None
    return constant * function.xreplace({dummy: symbol for symbol, dummy in plain.items()})

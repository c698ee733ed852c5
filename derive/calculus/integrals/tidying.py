"""The pieces of an integral, gathered as a person would write them."""

import sympy as sp
from sympy import Expr, S

from derive.calculus.polynomials import Masks
from derive.calculus.rewriting import factored
from derive.functions import Phi, phi

_LONGEST = 300  # operations


def gathered(total: Expr) -> Expr:
    """With one spelling for each of phi(v) and phi(-v), and for Phi too if its squares then cancel
    or it has one argument only, and the result is much shorter.

    Otherwise Phi(-v) stays, since 1 - Phi(v) would lose the tail.
    """
    total = total.xreplace({phi(0): 1 / sp.sqrt(2 * sp.pi)})
    mirrors: dict[Expr, Expr] = {}
    seen: list[Expr] = []
    calls = sorted(sp.ordered(total.atoms(Phi, phi)), key=lambda c: -c.args[0].as_coeff_Mul()[0])
    for call in calls:
        v = call.args[0]
        mirror = next((u for u in seen if sp.expand(u + v) == 0), None)
        if mirror is None:
            seen.append(v)
        else:
            mirrors[call] = phi(mirror) if isinstance(call, phi) else 1 - Phi(mirror)
    plain = total.xreplace({call: new for call, new in mirrors.items() if isinstance(call, phi)})
    squared = any(isinstance(power.base, Phi) for power in total.atoms(sp.Pow))
    if not mirrors or not (squared or len(set(seen)) == 1) or sp.count_ops(total) > _LONGEST:
        return factored(plain)
    short = _collected(total.xreplace(mirrors))
    return factored(short if 4 * sp.count_ops(short) <= 3 * sp.count_ops(plain) else plain)


def _collected(expr: Expr) -> Expr:
    """A term for each product of calls, with its coefficient factored."""
    roots = {power for power in expr.atoms(sp.Pow) if not power.exp.is_Integer}
    masks, groups = Masks(roots | expr.atoms()), dict[Expr, Expr]()
    for term in sp.Add.make_args(sp.expand(masks.put_on(expr))):
        weight, calls = term.as_independent(*masks.symbols.values(), as_Add=False)
        groups[calls] = groups.get(calls, S.Zero) + weight
    return masks.take_off(sp.Add(*(sp.factor_terms(x) * calls for calls, x in groups.items())))

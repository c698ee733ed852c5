"""Calls of built-in functions, and arithmetic that stays within the limits."""

import sympy as sp
from sympy import Expr

from derive.audit import limits
from derive.audit.limits import Unreadable
from derive.audit.meaning.functions import LETTERS, NAMED, Rule
from derive.audit.syntax.atoms import Row, show
from derive.audit.syntax.fences import split
from derive.audit.syntax.trees import Tree
from derive.core.variable import Var
from derive.functions import PUBLIC, incomplete, student

_MOST_BITS = 20_000
_TOWER = 3
_LETTERS: dict[tuple[str, int, int], Rule] = {
    **{key: rule for key, (rule, _) in LETTERS.items() if key[0] != r"\sigma"},
    ("I", 1, 1): lambda x, order: sp.besseli(order, x),
    ("T", 1, 1): lambda t, freedom: student.student_cdf(freedom, t),
    ("T^{-1}", 1, 1): lambda p, freedom: student.student_quantile(freedom, p),
    ("P", 2, 0): incomplete.gammainc,
    ("P^{-1}", 2, 0): incomplete.gammaincinv,
}
# Unless the derivation has one of these, P(a, b) is more likely a probability, and so on.
_BETAS = (sp.betainc, sp.betainc_regularized, incomplete.betaincinv)
_FAMILIES = {
    "B": (sp.beta, sp.gamma, sp.loggamma, *_BETAS),
    "I": _BETAS,
    "P": (sp.lowergamma, sp.uppergamma, incomplete.gammainc, incomplete.gammaincinv),
}


def is_lettered(row: Row) -> bool:
    """Whether it starts with a special function of several arguments, such as I_x(a, b)."""
    if len(row) < 2 or (row[1].kind, row[1].text) != ("fence", "("):
        return False
    head, count = row[0], len(split(row[1].parts[0], ","))
    text = head.text + "^{-1}" * (show(head.sup or ()) == "-1")
    is_polygamma = text == r"\psi" and show(head.sup or ()).startswith("(")
    key = text, count, len(split(head.sub, ",")) if head.sub else 0
    return is_polygamma or (sum(key[1:]) > 1 and count < 3 and key in _LETTERS)


def lettered(call: Tree, formulas: Expr) -> tuple[Rule, tuple[Tree, ...]]:
    """Its rule and its arguments. `formulas` are those of the derivation."""
    head, arguments = call.kids[0], call.kids[1:]
    if (head.text, head.mark, len(head.kids)) == (r"\psi", 1, 1):
        return sp.polygamma, (*head.kids, *arguments)
    rule = _LETTERS.get((head.text, len(arguments), len(head.kids)))
    family = _FAMILIES.get(head.text[0]) if arguments[1:] else None
    if rule is None or (family and not formulas.has(*family)):
        raise LookupError
    return rule, (*arguments, *head.kids)


def in_a_shape(rule: Rule, places: list[str], arguments: list[Expr]) -> Expr:
    """A derivative by place, such as the partial sign with a subscript 1 writes."""
    i, j = places.count("1"), places.count("2")
    if rule is incomplete.beta_cdf and i + j == len(places):
        return incomplete.betainc_slope(i, j, *arguments)
    if rule is incomplete.gammainc and i == len(places):
        return incomplete.gammainc_slope(i, *arguments)
    if rule is _LETTERS["T", 1, 1] and i == len(places):
        return student.student_slope(i, *arguments[::-1])
    raise Unreadable("a derivative by place is read only in a shape of I, P or T")


def apply(name: str, arguments: list[Expr]) -> Expr:
    if name not in NAMED:
        is_inverse = name.endswith("^{-1}")
        raise Unreadable(
            f"{name} is "
            + ("ambiguous: an inverse or a reciprocal" if is_inverse else "not read here")
        )
    rule = NAMED[name]
    record = next((own for head, own in PUBLIC.items() if head is rule), None)
    count = len(record.domain) - (rule is sp.Heaviside) if record else len(arguments)
    if len(arguments) < 2 if rule in (sp.Max, sp.Min) else len(arguments) != count:
        raise Unreadable(f"{name} cannot take {len(arguments)} argument(s)")
    if rule is sp.exp:
        _check_exponent(arguments[0], counted=arguments[0].has(sp.log))
    elif (record and record.grows) or rule in (sp.factorial, sp.binomial):
        checked(arguments)
    return rule(*arguments)


def checked(arguments: list[Expr]) -> list[Expr]:
    """For a function that grows so fast that its exact value may be past the limits."""
    for argument in arguments:
        _check_exponent(argument, counted=True)
    return arguments


def power(base: Expr, exponent: Expr) -> Expr:
    _check_exponent(exponent, counted=True)
    bits = max((max(abs(n.p), n.q).bit_length() for n in base.atoms(sp.Rational)), default=1)
    size = max((abs(n) for n in exponent.atoms(sp.Rational)), default=1)
    if bits * size > _MOST_BITS:
        raise Unreadable(f"a power is past the limit of {_MOST_BITS} bits")
    result = sp.exp(exponent) if base == sp.E else base**exponent
    if result.is_Pow:
        _check_exponent(result.exp, counted=True)
    return result


def _check_exponent(exponent: Expr, counted: bool) -> None:
    """One multiplication of huge integers cannot be interrupted, so it must not start."""
    if counted and any(abs(n) > limits.EXPONENT for n in exponent.atoms(sp.Rational)):
        raise Unreadable(f"an exponent is past the limit of {limits.EXPONENT}")
    if _height(exponent) >= _TOWER:
        raise Unreadable(f"exponentials are stacked past the limit of {_TOWER}")


def _height(expr: Expr) -> int:
    grows = isinstance(expr, sp.exp | sp.sinh | sp.cosh | sp.gamma) or (
        expr.is_Pow and not expr.exp.is_Rational
    )
    return 0 if isinstance(expr, Var) else bool(grows) + max(map(_height, expr.args), default=0)

"""Special functions that are written as a letter with scripts, such as I_x(a, b) or psi^(3)(x)."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived.functions import checked
from derive.audit.syntax.atoms import Atom, Row, show
from derive.audit.syntax.fences import split
from derive.functions import incomplete as heads

# By the letter, the number of subscripts and the superscript. Subscripts come last as arguments.
_OF_TWO: dict[tuple[str, int, str], Callable[..., Expr]] = {
    ("B", 0, ""): sp.beta,
    ("B", 1, ""): lambda a, b, x: sp.betainc(a, b, 0, x),
    ("B", 2, ""): sp.betainc,
    ("I", 1, ""): heads.beta_cdf,
    ("I", 2, ""): sp.betainc_regularized,
    ("I", 1, "-1"): heads.betaincinv,
    ("P", 0, ""): heads.gammainc,
    ("P", 0, "-1"): heads.gammaincinv,
    (r"\gamma", 0, ""): sp.lowergamma,
    (r"\Gamma", 0, ""): sp.uppergamma,
}
# Elsewhere, P(a, b) is more likely a probability, and so on.
_FAMILIES = {
    "B": (sp.beta, sp.gamma, sp.loggamma, sp.betainc, sp.betainc_regularized, heads.betaincinv),
    "I": (sp.betainc, sp.betainc_regularized, heads.betaincinv),
    "P": (sp.lowergamma, sp.uppergamma, heads.gammainc, heads.gammaincinv),
}
_PLACES = ("1", "2")
_ORDERS = ("1", "2", "3", "4")


def _marks(row: Row) -> int:
    """How many derivatives by place, such as the partial sign with a subscript 1, lead the row."""
    marked = (atom.is_sign(r"\partial") and show(atom.sub or ()) in _PLACES for atom in row[:3])
    return next((k for k, is_mark in enumerate(marked) if not is_mark), 0)


def _key(head: Atom) -> tuple[str, int, str]:
    return head.text, len(split(head.sub, ",")) if head.sub else 0, show(head.sup or ())


def _is_polygamma(head: Atom) -> bool:
    return head.text == r"\psi" and not head.sub and show(head.sup or ()).startswith("(")


def length(row: Row) -> int:
    """The length of such a call at the start of the row, or 0."""
    start = _marks(row)
    if len(row) < start + 2:
        return 0
    head, bracket = row[start : start + 2]
    if head.kind != "name" or (bracket.kind, bracket.text, bracket.sub) != ("fence", "(", None):
        return 0
    count = len(split(bracket.parts[0], ","))
    is_known = (count == 2 and _key(head) in _OF_TWO) or (count == 1 and _is_polygamma(head))
    return (start + 2) * is_known


def call(atoms: Row, value: Callable[[Row], Expr], formulas: Expr) -> Expr:
    """Its value, without a power after the bracket. `formulas` are those of the derivation."""
    *marks, head, bracket = atoms
    if head.text in _FAMILIES and not formulas.has(*_FAMILIES[head.text]):
        raise Unreadable(f"{show((head, bracket))} is not in the notation")
    parts = split(bracket.parts[0], ",") + (split(head.sub, ",") if head.sub else [])
    if _is_polygamma(head):
        function, parts = sp.polygamma, [head.sup or (), *parts]
    else:
        function = _OF_TWO[_key(head)]
    arguments = checked([value(part) for part in parts])
    if not marks:
        return function(*arguments)
    powers = [show(mark.sup or ()) or "1" for mark in marks]
    if set(powers) <= set(_ORDERS):
        pairs = list(zip(marks, map(int, powers), strict=True))
        i, j = (sum(n for mark, n in pairs if show(mark.sub or ()) == k) for k in _PLACES)
        if function is heads.beta_cdf:
            return heads.betainc_slope(i, j, *arguments)
        if function is heads.gammainc and not j:
            return heads.gammainc_slope(i, *arguments)
    raise Unreadable(f"{show(atoms)} is not a derivative in a shape")

"""The form in which generated code would compute a result, as text for someone to retype."""

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import rebuild
from derive.calculus.worksheet import Worksheet
from derive.codegen.passes import primitives as p
from derive.codegen.passes.accuracy.pointwise import Accuracy
from derive.codegen.passes.formulas import Formulas
from derive.core import nodes
from derive.core.errors import DerivationError
from derive.core.symbols import Quantity
from derive.functions import record_of
from derive.functions.elementary import Held, Log1p, LogBetween, LogShare, Share
from derive.functions.record import Primitive
from derive.printing.plain import plain_text

_LONGEST = 400


def stable_form(sheet: Worksheet, result: Quantity) -> str | None:
    """None if it has no careful function in it, or is too long to read."""
    formulas = Formulas(sheet)
    accuracy = Accuracy(formulas, lambda expr: expr)
    careful: list[Expr] = []

    def readable(expr: Expr) -> Expr:
        if isinstance(expr, Quantity) and expr.owner is None:
            origin = formulas.origin.get(expr)
            return readable(accuracy(expr.definition)) if origin is None else origin
        if isinstance(expr, p.RuntimeCall | Primitive | nodes.LogSum):
            careful.append(expr)
        if isinstance(expr, p.Patch):
            plain, test, function, *arguments = expr.args
            parts = test, function.applied(*arguments), plain
            return sp.Function("where")(*map(readable, parts))
        if isinstance(expr, p.Intermediate | Held):
            return readable(expr.args[0])
        return _spelled(rebuild(expr, readable))

    try:
        form = formulas.of(result)
        if form.has(Share) and form.has(nodes.Delta):  # p - 1 takes more than a formula to keep
            return None
        text = plain_text(readable(accuracy(form)))
    except DerivationError:  # it has no code
        return None
    return text.replace("logsum(", "logsumexp(") if careful and len(text) <= _LONGEST else None


def _spelled(call: Expr) -> Expr:
    """By the name that libraries have for it, or else that of our routine."""
    if isinstance(call, p.Horner):
        x, *terms = call.args
        return sp.Function("polyval")(sp.Tuple(*(_short(c) for c in terms[::-1])), x)
    if isinstance(call, LogBetween):
        return _spelled(Log1p(call.args[2] / call.args[0]))
    if isinstance(call, LogShare | Share):
        return call.spelled_out()
    if isinstance(call, Primitive) and (record := record_of(call)):
        return sp.Function(record.elementary or record.kernel.lstrip("_"))(*call.args)
    return call


def _short(number: Expr) -> Expr:
    return number if number.q < 10**7 else sp.Symbol(repr(float(number)))

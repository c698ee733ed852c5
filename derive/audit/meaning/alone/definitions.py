"""What an equation defines, whichever way round it is written."""

import re

from derive.audit.meaning.alone.facts import (
    Facts,
    NamedFormula,
    Origin,
    is_a_name,
    is_signature,
)
from derive.audit.syntax.trees import Tree, function, inverted, made, number, plain

_SHORT_FORMULA = 9  # nodes; a longer one may reach its parameters through names that follow
_KNOWN_BY_FORM = ("term", "moment", "call", "derivative", "prime")


def solved(head: Tree, body: Tree) -> tuple[Tree, Tree]:
    """σ² = v defines σ, ln p = l and logit p = l define p, and Λ⁻¹ = S defines Λ."""
    if head.kind == "power" and head.kids[0].kind == "name":
        base, exponent = head.kids
        if exponent.text == "2" and re.search(r"sigma|^s$|^S$|tau", base.text):
            return base, made("power", body, made("divide", number(1), number(2)))
        if exponent.tex == "-1" and re.search("[A-Z]", base.text):
            return base, inverted(body)
    if head.kind == "function" and head.text in ("ln", "log") and len(head.kids) == 1:
        inside = head.kids[0].core
        if inside.kind in ("call", "term"):
            return inside, function("exp", body)
        odds = inside.kids[0].core if inside.kind == "divide" else None
        if odds and inside.kids[1].form == made("add", number(1), made("neg", odds)).form:
            head = function("logit", odds)
    if head.text == "logit" and head.kids and head.kids[0].core.kind in ("name", "call", "term"):
        return head.kids[0].core, function("sigmoid", body)
    return head, body


def _factor_of(product: Tree) -> Tree | None:
    """The L of L Lᵀ."""
    if product.kind == "multiply" and [kid.kind for kid in product.kids] == ["name", "transpose"]:
        return product.kids[0] if product.kids[0].form == product.kids[1].kids[0].form else None
    return None


def define(
    head: Tree, body: Tree | None, origin: Origin, facts: Facts, is_claim: bool = False
) -> bool:
    """Whether `head` is now settled: as `body`, or as unknown if that cannot serve."""
    if body is not None:
        head, body = solved(head.core, body)
        if (factor := _factor_of(head)) and (facts.formulas_of(body) or not is_a_name(body)):
            if re.search("[A-Z]", factor.text) and not facts.formulas_of(factor):
                head, body = factor, function("cholesky", body)
    if not (is_a_name(head) or head.kind in _KNOWN_BY_FORM):
        return False
    is_call, parts = head.kind == "call", {part.form for part in (body.nodes if body else ())}
    if body is None or (is_signature(head) and not _uses_a_parameter(head, body, facts)):
        facts.forget(head)
    elif head.form in parts or (is_signature(head) and head.kids[0].form in parts):
        return False  # an update, or a property of the function, such as f(x) = f(-x)
    elif head.kind == "derivative" and (
        facts.direct(head.kids[0]) or head.kids[0].kind not in ("name", "call")
    ):
        return False
    elif is_call and not is_signature(head) and facts.is_function(head.kids[0].text):
        if not head.mark and all(part.kind in ("name", "call") for part in head.kids):
            facts.forget_functions(named=head.kids[0].text)  # as L(y, f(x)) = ... gives another L
        return False
    else:
        facts.define(NamedFormula(head, body, origin, is_claim))
    return True


def _uses_a_parameter(head: Tree, body: Tree, facts: Facts) -> bool:
    """If not, as in f(a) = 0, it is one value. In T(u) = u(z), the parameter is no number."""
    applied = {node.kids[0].form for node in body.nodes if node.kind == "call"}
    if any(parameter.form in applied for parameter in head.kids[1:]):
        return False
    trees = [body, *(definition.body for definition in facts.reach([body]))]
    used = {plain(node.text) for tree in trees for node in tree.nodes}
    is_long = len(body.nodes) > _SHORT_FORMULA
    return is_long or any(plain(parameter.text) in used for parameter in head.kids[1:])

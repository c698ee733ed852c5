"""Prints symbols, sums, products, powers and functions the way an author would type them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import sympy as sp
from sympy import Expr, S

from derive.core import nodes
from derive.core.indices import Position
from derive.core.symbols import Labels
from derive.core.variable import Var
from derive.functions import Phi, Phi_inv, phi, sigmoid
from derive.latex.breaking import plain
from derive.latex.fences import braced, bracketed, is_tall, juxtaposed, subscript, transposed
from derive.latex.width import width
from derive.printing.arrangement import is_dot, ordered_factors, ordered_terms, split_fraction
from derive.printing.letters import ROW, Letters, is_hidden
from derive.printing.notation import Notation
from derive.printing.sums import as_sums

_FUNCTIONS = {
    Phi: r"\Phi",
    phi: r"\varphi",
    Phi_inv: r"\Phi^{-1}",
    sigmoid: r"\theta",
    sp.erfinv: r"\operatorname{ierf}",
    sp.log: r"\ln",
    sp.Max: r"\max",
    sp.Min: r"\min",
    sp.gamma: r"\Gamma",
    sp.loggamma: r"\ln\Gamma",
    sp.atan: r"\arctan",
    sp.asin: r"\arcsin",
    sp.acos: r"\arccos",
    **{getattr(sp, n): f"\\{n}" for n in ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
_WIDEST_NUMERATOR = 15


@dataclass(frozen=True)
class AlgebraPrinter:
    notation: Notation
    room: float = 24  # for one row of a case distinction, in em
    letters: Letters = field(default_factory=Letters)

    def __call__(self, expr: Expr) -> str:
        if isinstance(expr, Labels) and self.notation.coding_of(expr) == (0, 1):
            return f"(2{self.symbol(expr)} - 1)"
        if isinstance(expr, Position):
            return self.letters[expr.axis]
        if isinstance(expr, Var):
            return self.symbol(expr)
        if expr.is_Add:
            return self._sum(expr)
        if expr.is_Mul or isinstance(expr, nodes.Mean) or _is_reciprocal(expr):
            return self._product(expr)
        if expr.is_Pow:
            return self._power(expr)
        if not expr.args:
            return sp.latex(expr).replace("- ", "-")
        special = getattr(self, f"_print_{type(expr).__name__}", None)
        return special(expr) if special else self._function(expr)

    def symbol(self, var: Var, arguments: Mapping[Var, Expr] | None = None) -> str:
        tex = self.notation.tex(var)
        if tex is None:
            return self(var.definition)
        indices = [self.letters[axis] for axis in var.dimensions if not is_hidden(axis)]
        if indices:  # elsewhere an @ is just an @, as in TPR@FPR
            tex = tex.replace("@", subscript(indices))
        for k, parameter in enumerate(var.parameters):
            value = self((arguments or {}).get(parameter, parameter))
            if is_tall(value):
                tex = tex.replace(f"(#{k + 1})", rf"\!{bracketed(value)}")
            tex = tex.replace(f"#{k + 1}", value)
        hidden = [self.letters[axis] for axis in var.dimensions if is_hidden(axis)]
        return transposed(tex) if hidden[:1] == [ROW] else tex

    def _sum(self, expr: Expr) -> str:
        content, rest = expr.primitive()
        if content.q != 1 and all(abs(term.as_coeff_Mul()[0]) == content for term in expr.args):
            inner = self(rest)
            if is_tall(inner) or rest.has(sp.Function):
                return (
                    rf"{self(content)}\!{bracketed(inner, '[]')}"
                    if is_tall(inner)
                    else (f"{self(content)}{bracketed(inner, '[]')}")
                )
            return self._product(sp.Mul(content, rest, evaluate=False))
        texts = [self(term) for term in ordered_terms(expr)]
        if texts[0].startswith("-"):
            lead = next((k for k, text in enumerate(texts) if not text.startswith("-")), 0)
            texts.insert(0, texts.pop(lead))
        rest_of = (f" - {t[1:]}" if t.startswith("-") else f" + {t}" for t in texts[1:])
        return texts[0] + "".join(rest_of)

    def _factor(self, expr: Expr, last: bool = True) -> str:
        """`expr` as one factor. A sum or an integral reaches to the end of its term."""
        text = self(expr)
        while isinstance(expr, nodes.Read):
            expr = expr.args[0]
        open_ended = isinstance(expr, sp.Limit | nodes.Reduction | nodes.Cases | sp.Piecewise)
        if expr.is_Add or text.startswith("-") or (open_ended and not last and not is_dot(expr)):
            return bracketed(text)
        return text

    def _join(self, factors: list[Expr]) -> str:
        if len(factors) == 1:
            return self(factors[0])
        texts = [self._factor(f, k == len(factors) - 1) for k, f in enumerate(factors)]
        return juxtaposed(texts) or "1"

    def _product(self, expr: Expr) -> str:
        negative, top, bottom = split_fraction(as_sums(expr))
        for k, factor in enumerate(top):
            if isinstance(factor, nodes.Total) and factor.body.as_coeff_Mul()[0] < 0:
                top[k], negative = nodes.Total(-factor.body, factor.args[1]), not negative
        for k, factor in enumerate(top):
            if factor.is_Add and all(term.as_coeff_Mul()[0] < 0 for term in factor.args):
                top[k], negative = -factor, not negative
        for k, factor in enumerate(top if negative else ()):
            if (opposite := _opposite(factor)) is not None:
                top[k], negative = opposite, False
                break
        top, bottom = ordered_factors(top), ordered_factors(bottom)
        sign = "-" if negative else ""
        if not bottom:
            return sign + (self._factor(top[0]) if len(top) == 1 else self._join(top))
        flat = [factor for factor in top if not is_tall(self(factor))]
        if width(plain(self._join(flat))) > _WIDEST_NUMERATOR:
            flat = [factor for factor in flat if factor.is_Atom]
        after = [factor for factor in top if factor not in flat]
        fraction = rf"\frac{{{self._join(flat)}}}{{{self._join(bottom)}}}"
        texts = [self._factor(f, k == len(after) - 1) for k, f in enumerate(after)]
        return sign + juxtaposed([fraction, *texts])

    def _power(self, expr: Expr) -> str:
        base, exponent = expr.args
        if exponent == S.Half:
            return rf"\sqrt{{{self(base)}}}"
        text = self(base)
        simple = re.sub(r"_(\{[^{}]*\}|.)", "", text)
        is_call = isinstance(base, sp.Function) and not isinstance(base, sp.exp)
        base = base.args[0] if isinstance(base, nodes.Read) else base
        if not (
            is_call
            or ((base.is_Symbol or base.is_Integer) and not re.search(r"[\^-]|\\frac", simple))
        ):
            text = bracketed(text)
        power = (
            f"{exponent.p}/{exponent.q}"
            if exponent.is_Rational and exponent.q > 1
            else self(exponent)
        )
        return f"{text}^{braced(plain(power))}"

    def _function(self, expr: Expr) -> str:
        name = _FUNCTIONS.get(type(expr), rf"\operatorname{{{type(expr).__name__}}}")
        args = expr.args[:1] if isinstance(expr, sp.Heaviside) else expr.args
        inner = ", ".join(map(self, args))
        if isinstance(expr, sp.exp) and not is_tall(inner) and width(plain(inner)) < 10:
            return f"e^{braced(inner)}"
        return name + (r"\!" if is_tall(inner) else "") + bracketed(inner)


def _is_reciprocal(expr: Expr) -> bool:
    return bool(expr.is_Pow and expr.exp.is_Rational and expr.exp < 0)


def _opposite(factor: Expr) -> Expr | None:
    """Minus the factor, if it can take in the sign: a - b, or an odd function of it."""
    if factor.is_Add and len(factor.args) == 2:
        signs = [term.as_coeff_Mul()[0] < 0 for term in factor.args]
        return -factor if signs[0] != signs[1] and not factor.has(sp.Pow, sp.Function) else None
    if isinstance(factor, sp.erf | sp.erfinv) and factor.args[0].has(sp.Add):
        return factor.func(-factor.args[0], evaluate=False)
    return None

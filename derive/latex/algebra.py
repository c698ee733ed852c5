"""Prints symbols, sums, products, powers and functions the way an author would type them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import sympy as sp
from sympy import Expr, S

from derive.core import nodes
from derive.core.expressions import has_minus, is_open_ended, unindexed
from derive.core.graph import free_axes
from derive.core.indices import Position
from derive.core.rules import RuleTable
from derive.core.symbols import Given, Labels, Quantity
from derive.core.variable import Var
from derive.functions import record_of
from derive.latex.breaking import plain
from derive.latex.fences import braced, bracketed, is_tall, juxtaposed, subscript, transposed
from derive.latex.width import width
from derive.printing.arrangement import (
    decimal,
    decimal_factor,
    is_bracket,
    is_dot,
    ordered_factors,
    ordered_terms,
    split_fraction,
)
from derive.printing.laws import spare_letter
from derive.printing.letters import COLUMN, ROW, Letters, is_hidden
from derive.printing.notation import Notation
from derive.printing.ordered import with_brackets
from derive.printing.sums import as_sums
from derive.printing.symbols import Bit, slope_behind
from derive.printing.tex_text import without_indices

_POWER_ON_NAME = (sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh)
_WIDEST_NUMERATOR = 15
_MARGIN = 2.5  # in em, for the brackets and the sign around a fraction

LATEX: RuleTable[str] = RuleTable("the LaTeX printer")
LATEX.refuse(nodes.Argmax, nodes.LogSum, nodes.Unfloored, because="{} has no printed form")


@dataclass(frozen=True)
class AlgebraPrinter:
    notation: Notation
    room: float = 24  # for one row of a case distinction, in em
    letters: Letters = field(default_factory=Letters)
    typed: frozenset[Expr] = frozenset()  # differences that keep their direction
    _texts: dict[Expr, str] = field(default_factory=dict, init=False, compare=False)

    def __call__(self, expr: Expr) -> str:
        if expr not in self._texts:  # a fraction tries its parts in several places
            self._texts[expr] = self._text(expr)
        return self._texts[expr]

    def _text(self, expr: Expr) -> str:
        return self._product(expr) if _is_reciprocal(expr) else LATEX(self, expr)

    @LATEX.rule(sp.Atom)
    def _constant(self, expr: Expr) -> str:
        if expr.is_Rational and (digits := _decimal(expr)):
            return "-" * bool(expr < 0) + digits
        if expr.is_Integer and expr % 10**7 == 0 and expr != 0:
            digits = str(abs(expr))
            return "-" * bool(expr < 0) + _scientific(digits.rstrip("0"), len(digits) - 1)
        return sp.latex(expr).replace("- ", "-")

    @LATEX.rule(Position)
    def _index(self, expr: Position) -> str:
        return self.letters[expr.axis]

    def _is_bit(self, expr: Expr) -> bool:
        """Whether it is labels that are printed as 0 and 1."""
        return isinstance(expr, Labels) and self.notation.coding_of(expr) == (0, 1)

    @LATEX.rule(Labels)
    def _labels_as_signs(self, expr: Labels) -> str:
        return f"(2{self.symbol(expr)} - 1)" if self._is_bit(expr) else self.symbol(expr)

    @LATEX.rule(Var)
    def symbol(self, var: Var, arguments: Mapping[Var, Expr] | None = None) -> str:
        tex = self.notation.tex(var)
        if var.is_local and tex and var.name in self.letters.reserved:
            tex = spare_letter(var, self.letters.reserved) + tex.removeprefix(var.name)
        if tex is None:
            vector = [axis for axis in var.axes if is_hidden(axis)]
            if len(vector) == 1 and self.letters[vector[0]] == ROW:
                column = replace(self, letters=self.letters.reading({vector[0]: COLUMN}))
                return transposed(bracketed(column(var)))
            return self(slope_behind(var))
        indices = [self.letters[axis] for axis in var.dimensions if not is_hidden(axis)]
        if indices and not any(indices):  # a whole vector or matrix
            tex = without_indices(tex)
        elif indices := list(filter(None, indices)):  # elsewhere an @ is just an @, as in TPR@FPR
            below = subscript(indices)
            tex = tex.replace(",@}", f",{below[1:-1] or below}}}").replace("@", below)
        for k, parameter in enumerate(var.parameters):
            value = self((arguments or {}).get(parameter, parameter))
            if is_tall(value):
                tex = tex.replace(f"(#{k + 1})", rf"\!{bracketed(value)}")
            tex = tex.replace(f"#{k + 1}", value)
        hidden = [self.letters[axis] for axis in var.dimensions if is_hidden(axis)]
        return transposed(tex) if hidden[:1] == [ROW] else tex

    @LATEX.rule(sp.Add)
    def _sum(self, expr: Expr) -> str:
        bits = self._with_bits(expr)
        if bits != expr:
            return self(bits)
        if (weight := decimal_factor(expr)) is not None:
            return self._product(sp.Mul(weight, expr / weight, evaluate=False))
        if (content := _shared_fraction(expr)) is not None:
            rest = expr.primitive()[1]
            inner = self(rest)
            if is_tall(inner) or rest.has(sp.Function):
                return self(content) + r"\!" * is_tall(inner) + bracketed(inner, "[]")
            return self._product(sp.Mul(content, rest, evaluate=False))
        texts = [self(term) for term in ordered_terms(expr)]
        if texts[0].startswith("-"):
            lead = next((k for k, text in enumerate(texts) if not text.startswith("-")), 0)
            texts.insert(0, texts.pop(lead))
        rest_of = (f" - {t[1:]}" if t.startswith("-") else f" + {t}" for t in texts[1:])
        return texts[0] + "".join(rest_of)

    def _with_bits(self, expr: Expr) -> Expr:
        """Under 0/1 coding, a sum such as (1 + y) / 2 is the label itself."""
        terms = [term.as_coeff_Mul()[1] for term in expr.args]
        labels = [y for y in terms if self._is_bit(y)]
        if len(labels) != 1 or S.One not in terms:
            return expr
        return expr + expr.coeff(labels[0]) * (2 * Bit(labels[0]) - 1 - labels[0])

    def _factor(self, expr: Expr, last: bool = True) -> str:
        """`expr` as one factor. A sum or an integral reaches to the end of its term."""
        text = self(expr)
        while isinstance(expr, nodes.Read):
            expr = expr.args[0]
        open_ended = is_open_ended(expr)
        open_ended &= not (last or is_dot(expr) or is_bracket(expr) or with_brackets(expr) != expr)
        is_sum = expr.is_Add and self._with_bits(expr).is_Add
        return bracketed(text) if is_sum or text.startswith("-") or open_ended else text

    def _operand(self, expr: Expr) -> str:
        """What a sum or an integral runs over. 1/2 [a + b] needs no second pair of brackets."""
        is_factored = expr.is_Add and self._with_bits(expr) == expr and _shared_fraction(expr)
        return self(expr) if is_factored and self(expr)[0] != "-" else self._factor(expr)

    def _join(self, factors: list[Expr]) -> str:
        if len(factors) == 1:
            return self(factors[0])[1:-1] if self._is_bit(factors[0]) else self(factors[0])
        texts = [self._factor(f, k == len(factors) - 1) for k, f in enumerate(factors)]
        if any(axis.hidden for factor in factors for axis in free_axes(factor)):
            texts = [bracketed(t) if is_dot(f) else t for f, t in zip(factors, texts, strict=True)]
        return juxtaposed(texts) or "1"

    @LATEX.rule(sp.Mul, nodes.Mean)
    def _product(self, expr: Expr) -> str:
        expr = with_brackets(as_sums(expr))
        weight, rest = expr.as_coeff_Mul()
        is_decimal = decimal(weight) is not None
        negative, top, bottom = split_fraction(rest * sp.sign(weight) if is_decimal else expr)
        top += [abs(weight)] * is_decimal
        for k, factor in enumerate(top):
            if isinstance(factor, nodes.Total) and has_minus(factor.body):
                top[k], negative = nodes.Total(-factor.body, factor.args[1]), not negative
            elif factor.is_Add and all(map(has_minus, factor.args)):
                top[k], negative = -factor, not negative
        for k, factor in enumerate(top if negative else ()):
            if unindexed(factor) not in self.typed and (opposite := _opposite(factor)) is not None:
                top[k], negative = opposite, False
                break
        top, bottom = _weights_first(ordered_factors(top)), ordered_factors(bottom)
        sign = "-" if negative else ""
        if not bottom:
            return sign + (self._factor(top[0]) if len(top) == 1 else self._join(top))
        return sign + self._fraction(top, bottom)

    def _fraction(self, top: list[Expr], bottom: list[Expr]) -> str:
        """What is tall or wide stands beside the bar, where a line can break."""
        room = self.room - _MARGIN
        flat = [factor for factor in top if not is_tall(self(factor))]
        if any(isinstance(f, nodes.Reduction) and not is_dot(f) for f in bottom):
            above = [factor for factor in top if r"\partial" not in self(factor)]
            flat = above if width(plain(self._join(above))) < _WIDEST_NUMERATOR else flat
        if width(plain(self._join(flat))) > min(_WIDEST_NUMERATOR, room):
            flat = [factor for factor in flat if factor.is_Atom]
        after = [factor for factor in top if factor not in flat]
        if width(plain(self._join(bottom))) > room:
            wide = [factor for factor in bottom if width(plain(self(factor))) > room / len(bottom)]
            wide = [factor for factor in wide if not factor.is_number]  # SymPy would rewrite one
            bottom = [factor for factor in bottom if factor not in wide]
            after += [sp.Pow(factor, -1) for factor in wide]
        texts = [
            self._power(f) if _is_reciprocal(f) else self._factor(f, k == len(after) - 1)
            for k, f in enumerate(after)
        ]
        if not bottom:
            return juxtaposed([*(self._factor(factor, last=False) for factor in flat), *texts])
        return juxtaposed([rf"\frac{{{self._join(flat)}}}{{{self._join(bottom)}}}", *texts])

    @LATEX.rule(sp.Pow)
    def _power(self, expr: Expr) -> str:
        base, exponent = expr.args
        text = self(base)
        if exponent == S.Half and width(plain(text)) < self.room - _MARGIN:
            return rf"\sqrt{{{text}}}"
        is_usual = isinstance(base, _POWER_ON_NAME) and text.startswith(rf"\{base.func.__name__}")
        if is_usual and exponent.is_Integer and exponent > 1:
            return re.sub(r"^\\[a-z]+", rf"\g<0>^{braced(str(exponent))}", text)
        simple = re.sub(r"_(\{[^{}]*\}|.)", "", text)
        is_call = (
            isinstance(base, sp.Function | sp.Max | sp.Min)
            and text.endswith(")")
            and "^" not in text[:2]
        )
        base = nodes.symbol_of(base)
        is_plain = (base.is_Symbol or base.is_Integer) and not re.search(r"[\^-]|\\frac", simple)
        if not (is_call or is_plain):
            text = bracketed(text)
        is_fraction = exponent.is_Rational and 1 < exponent.q < 10
        power = f"{exponent.p}/{exponent.q}" if is_fraction else self(exponent)
        return f"{text}^{braced(plain(power))}"

    @LATEX.rule(sp.Basic)
    def _function(self, expr: Expr) -> str:
        head, record = type(expr).__name__, record_of(expr)
        name, args = rf"\operatorname{{{head}}}", list(expr.args)
        if record is not None:
            name, args = record.typeset(lambda arg: plain(self(arg)), args)
        name = self.notation.functions.get(head, name)
        if not args:
            return name
        inner = ", ".join(map(self, args))
        if name == r"\exp":
            inner = self._slashed(args[0]) or inner
        if name == r"\exp" and not is_tall(inner) and width(plain(inner)) < 10:
            if "e" not in self.letters.reserved:
                return f"e^{braced(plain(inner))}"
        return name + (r"\!" if is_tall(inner) else "") + bracketed(inner)

    def _slashed(self, expr: Expr) -> str | None:
        """z/T, if it is one symbol over another. In an exponent, a stacked fraction is tiny."""
        negative, top, bottom = split_fraction(expr)
        if len(top) == len(bottom) == 1 and all(
            isinstance(f, Var | nodes.Read) for f in top + bottom
        ):
            text = f"{self._factor(top[0])}/{self._factor(bottom[0])}"
            return None if is_tall(text) else "-" * negative + text
        return None

    @LATEX.rule(Bit)
    def _labels_as_bits(self, expr: Expr) -> str:
        return self(expr.args[0]).removeprefix("(2").removesuffix(" - 1)")


def _decimal(number: Expr) -> str | None:
    """Its size as a decimal, if it was typed as one."""
    if (found := decimal(number)) is None:
        return None
    digits, places = found
    if places - len(digits) < 4:
        digits = digits.zfill(places + 1)
        return f"{digits[:-places]}.{digits[-places:]}"
    return _scientific(digits, len(digits) - 1 - places)


def _scientific(digits: str, exponent: int) -> str:
    power = f"10^{{{exponent}}}"
    lead = f"{digits[0]}.{digits[1:]}".rstrip(".")
    return power if lead == "1" else rf"{lead} \cdot {power}"


def _weights_first(factors: list[Expr]) -> list[Expr]:
    """(1 - a) L, since L(1 - a) reads as a function of 1 - a."""
    if len(factors) == 2 and isinstance(factors[0], Quantity) and isinstance(1 - factors[1], Given):
        return factors[::-1]
    return factors


def _shared_fraction(total: Expr) -> Expr | None:
    content = total.primitive()[0]
    is_shared = all(abs(term.as_coeff_Mul()[0]) == content for term in total.args)
    return content if content.q != 1 and is_shared else None


def _is_reciprocal(expr: Expr) -> bool:
    return bool(expr.is_Pow and expr.exp.is_Rational and expr.exp < 0)


def _opposite(factor: Expr) -> Expr | None:
    """Minus the factor, if it can take in the sign: a - b, or an odd function of it."""
    if factor.is_Add and len(factor.args) == 2:
        signs = list(map(has_minus, factor.args))
        return -factor if signs[0] != signs[1] and not factor.has(sp.Pow, sp.Function) else None
    if isinstance(factor, sp.erf | sp.erfinv) and factor.args[0].has(sp.Add):
        return factor.func(-factor.args[0], evaluate=False)
    return None

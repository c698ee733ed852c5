"""Prints an expression the way an author would type it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.core import nodes
from derive.core.indices import FEATURES, Axis, Range
from derive.core.symbols import Column, Labels, Quantity
from derive.core.variable import Var
from derive.functions import Phi, Phi_inv, phi, sigmoid
from derive.latex.breaking import FACTOR, lines, plain
from derive.latex.width import width
from derive.printing.arrangement import ordered_factors, ordered_terms, split_fraction
from derive.printing.notation import Notation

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
RELATIONS = {"=": "=", "==": "=", "!=": r"\ne", "<": "<", "<=": r"\le", ">": ">", ">=": r"\ge"}
_TALL = re.compile(r"\\frac|\\sum|\\prod|\\int|\\begin|\\lim|\\left")
_WIDEST_NUMERATOR = 15


def is_tall(tex: str) -> bool:
    return bool(_TALL.search(tex))


def bracketed(tex: str, pair: str = "()") -> str:
    return rf"\left{pair[0]}{tex}\right{pair[1]}" if is_tall(tex) else f"{pair[0]}{tex}{pair[1]}"


def _braced(tex: str) -> str:
    return tex if len(tex) == 1 else f"{{{tex}}}"


@dataclass(frozen=True)
class Printer:
    notation: Notation
    room: float = 24  # for one row of a case distinction, in em
    indices: Mapping[Axis, str] = field(default_factory=dict)  # by axis, inside sums
    taken: frozenset[str] = frozenset()  # index letters that a new sum must not reuse

    def __call__(self, expr: Expr) -> str:
        if isinstance(expr, Labels) and self.notation.coding_of(expr) == (0, 1):
            return f"(2{self.symbol(expr)} - 1)"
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
        batches = [axis.whole for axis in var.dimensions if axis.owner]
        if batches:  # elsewhere an @ is just an @, as in TPR@FPR
            tex = tex.replace("@", _braced(",".join(self.index(batch) for batch in batches)))
        for k, parameter in enumerate(var.parameters):
            value = self((arguments or {}).get(parameter, parameter))
            if is_tall(value):
                tex = tex.replace(f"(#{k + 1})", rf"\!{bracketed(value)}")
            tex = tex.replace(f"#{k + 1}", value)
        return tex

    def index(self, batch: Range) -> str:
        return self.indices.get(batch.axis, batch.axis.letter)

    def condition(self, labels: Labels, value: int) -> str:
        return f"{self.symbol(labels)} = {self.notation.label_value(labels, value)}"

    def assignment(self, var: Var, value: Expr, sign: str) -> str:
        if isinstance(var, Labels) and value.is_Number:
            return self.condition(var, int(value)).replace("=", sign)
        if isinstance(var, Labels) and self.notation.coding_of(var) == (0, 1) and value == -var:
            return f"{self.symbol(var)} {sign} 1 - {self.symbol(var)}"
        return f"{self.symbol(var)} {sign} {self(value)}"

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
        open_ended = isinstance(expr, sp.Limit | nodes.Reduction | nodes.Cases | sp.Piecewise)
        if expr.is_Add or text.startswith("-") or (open_ended and not last):
            return bracketed(text)
        return text

    def _join(self, factors: list[Expr]) -> str:
        if len(factors) == 1:
            return self(factors[0])
        texts = [self._factor(f, k == len(factors) - 1) for k, f in enumerate(factors)]
        return _juxtapose(texts) or "1"

    def _product(self, expr: Expr) -> str:
        negative, top, bottom = split_fraction(expr)
        means = [factor for factor in top if isinstance(factor, nodes.Mean)]
        if len(means) == 1:
            (mean,) = means
            flip, body = mean.body.could_extract_minus_sign() and not mean.body.is_Add, mean.body
            top[top.index(mean)] = nodes.Total(-body if flip else body, mean.args[1])
            if mean.args[1] in top:
                top.remove(mean.args[1])
            else:
                bottom.append(mean.args[1])
            negative ^= flip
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
        return sign + _juxtapose([fraction, *texts])

    def _power(self, expr: Expr) -> str:
        base, exponent = expr.args
        if exponent == S.Half:
            return rf"\sqrt{{{self(base)}}}"
        text = self(base)
        simple = re.sub(r"_(\{[^{}]*\}|.)", "", text)
        is_call = isinstance(base, sp.Function) and not isinstance(base, sp.exp)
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
        return f"{text}^{_braced(plain(power))}"

    def _function(self, expr: Expr) -> str:
        name = _FUNCTIONS.get(type(expr), rf"\operatorname{{{type(expr).__name__}}}")
        args = expr.args[:1] if isinstance(expr, sp.Heaviside) else expr.args
        inner = ", ".join(map(self, args))
        if isinstance(expr, sp.exp) and not is_tall(inner) and width(plain(inner)) < 10:
            return f"e^{_braced(inner)}"
        return name + (r"\!" if is_tall(inner) else "") + bracketed(inner)

    def _print_Heaviside(self, expr: Expr) -> str:
        return self._function(expr) if expr.args[1] == S.Half else self(expr.rewrite(sp.Piecewise))

    def _print_Abs(self, expr: Expr) -> str:
        return bracketed(self(expr.args[0]), "||")

    def _print_Integral(self, expr: sp.Integral) -> str:
        ((var, low, high),) = expr.limits
        ends = [_braced(plain(self(end))) for end in (low, high)]
        return rf"\int_{ends[0]}^{ends[1]} {self._factor(expr.function)}\,\mathrm{{d}}{self(var)}"

    def _print_Limit(self, expr: sp.Limit) -> str:
        body, var, point, side = expr.args
        mark = "" if point.is_infinite or str(side) == "+-" else f"^{side}"
        return rf"\lim_{{{self(var)} \to {self(point)}{mark}}} {self._factor(body)}"

    def _print_Total(self, expr: nodes.Reduction, sign: str = r"\sum") -> str:
        batch = expr.range
        counted = batch.size_tex or batch.points is not None
        letters = (batch.axis.letter, *"jmrq") if counted else (*"jmrq", batch.axis.letter)
        letter = next(c for c in letters if c not in self.taken)
        inside = replace(
            self, indices={**self.indices, batch.axis: letter}, taken=self.taken | {letter}
        )
        if counted:
            span = rf"_{{{letter}=1}}^{_braced(self(batch.size))}"
        else:
            span = (
                rf"_{{{batch.axis.member.replace('@', letter)} \in {self.notation.batch(batch)}}}"
            )
        return f"{sign}{span} {inside._factor(expr.body)}"

    def _print_Product(self, expr: nodes.Reduction) -> str:
        return self._print_Total(expr, r"\prod")

    def _print_Iverson(self, expr: Expr) -> str:
        sign, labels = expr.args[0].as_coeff_Mul()
        return f"[{self.condition(labels, int(sign * expr.args[1]))}]"

    def _print_Cases(self, expr: Expr) -> str:
        sign, labels = expr.args[0].as_coeff_Mul()
        tests = [rf"\text{{if }} {self.condition(labels, int(sign) * v)}" for v in (1, -1)]
        return self._cases(list(zip(expr.args[1:], tests, strict=True)))

    def _print_Piecewise(self, expr: Expr) -> str:
        return self._cases([(value, self._test(condition)) for value, condition in expr.args])

    def _test(self, condition: Any) -> str:
        def relation(c: Any) -> str:
            if c.is_Relational:
                return f"{self(c.lhs)} {RELATIONS[c.rel_op]} {self(c.rhs)}"
            return rf" \text{{ {type(c).__name__.lower()} }} ".join(
                relation(part) if part.is_Relational else f"({relation(part)})" for part in c.args
            )

        return (
            r"\text{otherwise}" if condition == sp.true else rf"\text{{if }} {relation(condition)}"
        )

    def _cases(self, rows: list[tuple[Expr, str]]) -> str:
        texts = []
        for value, test in rows:
            first, *more = lines(self(value), self.room - width(test) - 2.2)
            if more:
                continued = "".join(rf" \\[4pt] &\quad {line}" for line in more)
                first = rf"\begin{{aligned}} &{first}{continued} \end{{aligned}}"
            elif is_tall(first):
                first = rf"\displaystyle {first}"
            texts.append(f"{first} & {plain(test)}")
        skip = 32 if "aligned" in texts[0] else 14 if any(map(is_tall, texts)) else 0
        gap = f" \\\\[{skip}pt]\n" if skip else " \\\\\n"
        return f"\\begin{{cases}}\n{gap.join(texts)}\n\\end{{cases}}"

    def _print_Dot(self, expr: Expr) -> str:
        return self._print_Transposed(expr) + self(expr.args[1])

    def _print_Transposed(self, expr: Expr) -> str:
        text = self(expr.args[0])
        return f"{{{text}}}^T" if "^" in text else f"{text}^T"

    def _print_Identity(self, expr: Expr) -> str:
        return r"\mathbf{I}"

    def _print_At(self, expr: nodes.At) -> str:
        inner = expr.args[0]
        if is_call(expr):
            return self.symbol(inner, expr.values)
        moves = r",\ ".join(self.assignment(*pair, r"\to") for pair in expr.values.items())
        return rf"\left.{self._factor(inner, last=False)}\right|_{{{plain(moves)}}}"

    def _print_Root(self, expr: Expr) -> str:
        return (
            rf"\operatorname*{{root}}_{{{self(expr.args[1])}}}{bracketed(self(expr.args[0]), '[]')}"
        )

    def _print_Slope(self, expr: nodes.Slope) -> str:
        of, wrt, order = expr.args[0], expr.args[1], 1
        inner = self._derivative_behind(of)
        if inner is not None and inner.args[1:] == expr.args[1:]:
            of, order = inner.args[0], 2
        power, body = "^2" if order == 2 else "", self._factor(of, last=False)
        body = bracketed(body) if of.is_Mul and not body.startswith(r"\left") else body
        if expr.along is not None:
            # The direction without its sample index, since all entries move at once.
            name = re.sub(r"_@$", "", self.notation.tex(expr.along) or "")
            direction = name if isinstance(expr.along, Column) else self(expr.along)
            direction = direction.replace("@", r"{\cdot}")
            return rf"\partial_{{{direction}}}{power} {body}"
        if FEATURES in wrt.axes:
            return rf"\nabla_{{{self(wrt)}}}{power} {body}"
        below = rf"\partial {self(wrt)}" if order == 1 else rf"\partial {self(sp.Pow(wrt, 2))}"
        if is_tall(body):
            return rf"\frac{{\partial{power}}}{{{below}}}{body}"
        return rf"\frac{{\partial{power} {body}}}{{{below}}}"

    def _derivative_behind(self, expr: Expr) -> nodes.Slope | None:
        if isinstance(expr, Quantity) and self.notation.tex(expr) is None:
            expr = expr.definition
        return expr if isinstance(expr, nodes.Slope) else None


def is_call(expr: nodes.At) -> bool:
    """Whether it reads as a function applied to its arguments."""
    inner = expr.args[0]
    return isinstance(inner, Quantity) and expr.values.keys() <= set(inner.parameters)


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


def _juxtapose(texts: list[str]) -> str:
    joined = ""
    for text in texts:
        if joined and text[0].isdigit():
            joined += r" \cdot "
        elif joined:
            named = text.startswith((r"\varphi", r"\theta", r"\Phi", r"\partial", r"\frac"))
            joined += (r"\," if named or joined.endswith("|") else "") + FACTOR
        joined += text
    return joined

"""Prints the expressions of a program as Python."""

import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.codegen.ir import Field, Kind, axes_of
from derive.codegen.passes import primitives as p
from derive.codegen.passes.scaling import Degrees
from derive.codegen.python.dialect import Dialect
from derive.codegen.python.temporaries import is_applied_in_place
from derive.core import nodes
from derive.core.errors import DerivationError
from derive.core.variable import Var
from derive.functions import RECORDS, record_of
from derive.printing.arrangement import ordered_factors, ordered_terms, split_fraction

_CONSTANTS = {sp.pi: "math.pi", sp.E: "math.e", sp.oo: "math.inf", -sp.oo: "-math.inf"}


class ExpressionPrinter:
    """`name` gives a variable's identifier.

    `fresh` gives an unused identifier. The functions that an expression calls are left in
    `definitions`, as lines of (depth, head, value, tail), to be printed before it.
    """

    def __init__(
        self,
        name: Callable[[Var], str],
        dialect: Dialect,
        fresh: Callable[[Iterable[str]], str] = min,
    ) -> None:
        self.name, self.dialect = name, dialect
        self.fresh, self.definitions = fresh, list[tuple[Any, ...]]()
        self.degrees = Degrees(lambda quantity: S.One)

    def __call__(self, expr: Any) -> str:
        if isinstance(expr, Var):
            return self.name(expr)
        if expr in (sp.true, sp.false):
            return str(bool(expr))
        if expr in _CONSTANTS:
            return _CONSTANTS[expr]
        if expr.is_NumberSymbol:
            return repr(float(expr))
        if expr.is_Rational:
            return _number(expr)
        if expr.is_Add:
            first, *rest = map(self, ordered_terms(expr))
            return first + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in rest)
        if expr.is_Mul or (expr.is_Pow and expr.exp.is_Rational and expr.exp < 0):
            return self._product(expr)
        if expr.is_Pow:
            if expr.exp == S.Half:
                return self._apply("sqrt", expr.base)
            base, exponent = (self._operand(part, in_power=True) for part in expr.args)
            return (
                f"{base}**{exponent}"
                if base.isidentifier() and expr.exp.is_Atom
                else f"{base} ** {exponent}"
            )
        return self._call(expr)

    def _operand(self, expr: Expr, in_power: bool = False) -> str:
        text = self(expr)
        loose = expr.is_Mul or (expr.is_Pow and (in_power or expr.exp.is_negative))
        fraction = expr.is_Rational and " " in text
        return f"({text})" if expr.is_Add or loose or fraction or text[0] == "-" else text

    def _product(self, expr: Expr) -> str:
        weight, rest = expr.as_coeff_Mul()
        if weight.is_Rational and max(abs(weight.p), weight.q) > 10**6:
            text = self._operand(rest) if rest.is_Add else self(rest)
            return f"{_number(weight)} * {text}"
        negative, top, bottom = split_fraction(expr)
        top, bottom = ordered_factors(top), ordered_factors(bottom)
        if negative and self.dialect.is_frugal and (mixed := list(filter(_is_difference, top))):
            top[top.index(mixed[0])], negative = -mixed[0], False
        sized = [f for f in top if self.degrees(f)] + [1 / f for f in bottom if self.degrees(f)]
        units = self.degrees.chain(sized)
        if len(units) > 1 and any(self.degrees(unit) < 0 for unit in units):
            top, bottom = ([f for f in side if not self.degrees(f)] for side in (top, bottom))
        else:
            units = []
        if units and _divides(units[0]):  # a numerator can lead instead of a 1
            sized = [unit for unit in units if not _divides(unit)]
            first = (sized or top or [S.One])[0]
            (units if sized else top or [first]).remove(first)
            units.insert(0, first)
        text, divides = "", False
        for unit in (*units, *top):
            divided, divides = divides, _divides(unit)
            if self.dialect.barrier and divided and divides:
                text = f"{self.dialect.barrier}({text})"
            operand = self._operand(1 / unit if divides else unit)
            text = (
                f"{text or '1'} / {operand}"
                if divides
                else f"{text} * {operand}"
                if text
                else operand
            )
        text = text or "1"
        # A size times a standard deviation can overflow where dividing by each in turn does not.
        for factor in sorted(bottom, key=lambda f: not self.degrees(f)):
            text += f" / {self._operand(factor)}"
        return "-" * negative + text

    def _branch(self, value: Expr) -> str:
        return repr(float(value)) if value.is_Integer else self(value)

    def _apply(self, function: str, *args: Expr) -> str:
        constant = all(arg.is_number for arg in args) and function in ("sqrt", "exp", "log")
        is_direct = all(map(axes_of, args)) and function not in self.dialect.always_spelt
        library = "math" if constant else is_direct and self.dialect.for_arrays
        name = f"{library}.{function}" if library else self.dialect.spell(function)
        name += "_" * (self.dialect.is_frugal and is_applied_in_place(function, args[0]))
        return f"{name}({', '.join(map(self, args))})"

    def _patch(self, plain: Expr, test: Any, function: p.Closure, *arguments: Expr) -> str:
        """The careful form is a function, so that a target can call it on few entries."""
        texts, names = list(map(self, arguments)), dict[Expr, Var]()

        def bind(symbol: Expr, word: str) -> str:
            taken = {var.name for var in names.values()}
            words = (word, *(f"{word}{k}" for k in range(2, 99)))
            names[symbol] = Var(next(x for x in words if x.isidentifier() and x not in taken))
            return names[symbol].name

        words = (re.sub(r"\W.*", "", text) or "part" for text in texts)
        parameters = [f"{x}: Any" for x in map(bind, function.parameters, words)]
        dialect = self.dialect._replace(for_numbers=())  # a parameter does not show its axes
        inner = ExpressionPrinter(lambda var: var.name, dialect, self.fresh)
        for symbol, value in function.steps:
            text = inner(
                (value.args[0] if isinstance(value, p.Intermediate) else value).xreplace(names)
            )
            word = "series" if isinstance(value, p.Horner) else "part"
            inner.definitions.append((0, f"{bind(symbol, word)} = ", text, ""))
        result = inner._branch(function.result.xreplace(names))
        name = self.fresh([function.name])
        self.definitions += [
            (0, "# ", function.note, ""),
            (0, "def ", f"{name}({', '.join(parameters)})", " -> Any:"),
            *((depth + 1, *line) for depth, *line in inner.definitions),
            (1, "return ", result, ""),
        ]
        return f"_patched({', '.join([self(plain), self(test), name, *texts])})"

    def _call(self, expr: Any) -> str:
        args = expr.args
        if isinstance(expr, p.Intermediate):
            return self(args[0]) if isinstance(args[0], Var) else f"({self(args[0])})"
        if isinstance(expr, p.Patch):
            return self._patch(*args)
        if isinstance(expr, p.Horner):
            return f"_taylor({self(args[0])}, ({', '.join(map(self._branch, args[1:]))}))"
        if isinstance(expr, Field):
            return f"{self(args[0])}.{args[1].name}"
        if isinstance(expr, p.Gap):
            of_centres = getattr(args[0], "kind", None) is Kind.CENTRE
            return f"{'_gap' if of_centres else '_deviation'}({self(args[0])}, {self(args[1])})"
        if isinstance(expr, p.Scaled):
            parts = *args[0].args, *(1 / factor for factor in args[1:])
            return f"{RECORDS[type(args[0])].kernel}({', '.join(map(self, parts))})"
        if isinstance(expr, nodes.Delta):
            return f"_delta({self(args[0])}, {self(args[1])})"
        if isinstance(expr, nodes.Iverson):
            return self._operand((1 + args[0] * args[1]) / 2)
        if isinstance(expr, nodes.Cases):
            return f"_where({self(args[0])} > 0, {', '.join(map(self._branch, args[1:]))})"
        if isinstance(expr, sp.Heaviside):
            return self._operand((1 + sp.sign(args[0], evaluate=False)) / 2)
        if isinstance(expr, sp.Piecewise):
            text = "math.nan"
            for value, test in reversed(args):
                chosen = self._branch(value)
                text = chosen if test == sp.true else f"_where({self(test)}, {chosen}, {text})"
            return text
        if isinstance(expr, sp.Not):
            return f"~({self(args[0])})"
        if expr.is_Relational:
            return f"{self(args[0])} {expr.rel_op} {self(args[1])}"
        if isinstance(expr, sp.And | sp.Or):
            return (" & " if isinstance(expr, sp.And) else " | ").join(f"({self(a)})" for a in args)
        record = record_of(expr)
        if runtime := record.kernel if record else getattr(expr, "runtime", None):
            if not axes_of(expr):
                runtime = dict(self.dialect.for_numbers).get(runtime, runtime)
            return f"{runtime}({', '.join(map(self, args))})"
        if record is None or not record.elementary:
            raise DerivationError(f"the target has no function {type(expr).__name__}")
        if len(args) > 2:
            args = (args[0], expr.func(*args[1:], evaluate=False))
        return self._apply(record.elementary, *args)


def _is_difference(factor: Expr) -> bool:
    return factor.is_Add and sorted(x.could_extract_minus_sign() for x in factor.args) == [0, 1]


def _divides(factor: Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Rational and factor.exp < 0)


def _number(value: Expr) -> str:
    if value.is_Integer and abs(value) < 2**31:
        return str(value)
    nearest = float(Fraction(value.p, value.q))
    is_decimal = Fraction(repr(nearest)) == Fraction(value.p, value.q)
    return (
        repr(nearest)
        if is_decimal or max(abs(value.p), value.q) > 10**6
        else f"{value.p} / {value.q}"
    )

"""Names the variables of a generated function, after what they hold."""

import builtins
import itertools
import keyword
import re
from collections.abc import Iterable, Iterator

import sympy as sp
from sympy import Expr

from derive.codegen import ir
from derive.codegen.ir import Operation, Program, Value
from derive.codegen.passes import primitives as p
from derive.core import nodes
from derive.core.indices import Axis
from derive.core.variable import Var
from derive.functions import record_of
from derive.printing.arrangement import ordered_factors, ordered_terms, split_fraction

# What the body of a generated function may mention, so no argument can be called this.
RESERVED = frozenset({"np", "jnp", "jax", "torch", "math", "len", "Any", "Array", "group"})
_AVOIDED = RESERVED | {*dir(builtins), *keyword.kwlist, "l", "I", "O", "reduction"}
_LONGEST = 24
_WORDS = {
    p.Gap: "gap",
    p.Hypot: "spread",
    p.TimesLog: "entropy",
    nodes.Delta: "is_same",
    nodes.Cases: "by_class",
    nodes.Iverson: "in_class",
    sp.Piecewise: "chosen",
}
_NUMBERS = {1: "one", 2: "two", sp.S.Half: "half"}
# What each kind of formula is called when its parts' names are too long to spell it out.
_ROLES = {
    sp.Add: ("combined", "shifted", "adjusted", "corrected"),
    sp.Mul: ("scaled", "weighted", "rescaled"),
}


class Names:
    """Each variable of a program has a name of its own, even if several loops make it."""

    def __init__(self, program: Program) -> None:
        arguments = (*program.export.arguments, *program.export.floors)
        self._names: dict[Var, str] = {argument: argument.name for argument in arguments}
        self._taken = {*_AVOIDED, *self._names.values()}
        steps = [step for step in ir.walk(program.steps) if not isinstance(step, ir.Loop)]
        self._operations = {target: step for step in steps for target in step.targets}
        self._labels = {
            step.target: "".join(str(int(value > 0)) for _, value in step.conditions)
            for step in steps
            if isinstance(step, ir.Members)
        }
        self._arguments_of = dict(_arguments(steps))
        hints = [value.hint for value in self._operations]
        # A name that only one value asks for is not given to another that happens to come first.
        for value in (*program.results, *self._operations):
            if isinstance(value, Value) and value not in self._names and value.hint:
                if value in program.results or hints.count(value.hint) == 1:
                    if value.hint not in self._taken:
                        self._names[value] = self.fresh([value.hint])
        for value in self._operations:
            self(value)

    def __call__(self, var: Var) -> str:
        if var not in self._names:
            self._names[var] = self.fresh(self._candidates(var))
        return self._names[var]

    def alias(self, var: Var, name: str) -> None:
        self._names[var] = name

    def fresh(self, candidates: Iterable[str]) -> str:
        """The first of these that is free and not too long, which is then taken."""
        words = [re.sub(r"\W+", "_", word).strip("_") for word in candidates]
        words = [word for word in words if word.isidentifier()] or ["value"]
        short = [word for word in words if len(word) <= _LONGEST] or [min(words, key=len)]
        places = ("other", "third", "fourth", "fifth")
        spare = itertools.chain(
            (f"{place}_{word}" for place in places for word in short),
            (f"{short[0]}_{count}" for count in itertools.count(6)),
        )
        name = next(word for word in itertools.chain(short, spare) if word not in self._taken)
        self._taken.add(name)
        return name

    def _candidates(self, var: Var) -> Iterator[str]:
        operation = self._operations.get(var)
        hint = getattr(var, "hint", var.name)
        if operation is None:
            yield from (hint, "index" if hint in _AVOIDED else "trial")
            return
        parts = [self(x) for x in reversed(operation.operands) if x not in self._labels]
        members = getattr(operation, "members", None)
        suffix = "" if members is None else self._labels[members]
        if hint:
            yield from (hint + suffix, hint)
            if isinstance(operation, ir.Moments):
                yield f"{operation.column.name}_{hint}"
            yield from (f"{hint}_{part}" for part in parts)
        if var in self._arguments_of:
            yield self._arguments_of[var]
        described = list(self._described(operation))
        yield from (word + suffix for word in described)
        yield from (f"{word}_{part}" for word in described[-1:] for part in parts)

    def _described(self, operation: Operation) -> Iterator[str]:
        """Names for its target, from the fullest to the briefest."""
        if isinstance(operation, ir.Map):
            yield from self._formula(operation.formula)
        elif isinstance(operation, ir.Reduce):
            word = {ir.How.SUM: "total", ir.How.MEAN: "mean", ir.How.MAX: "peak"}[operation.how]
            yield from (f"{word}_{name}" for name in self._formula(operation.formula))
            yield word
        elif isinstance(operation, ir.Contract):
            left, right = (self._word(side) for side in (operation.left, operation.right))
            yield from (f"{left}_dot_{right}", f"projected_{left}", f"pooled_{right}", "product")
        elif isinstance(operation, ir.Scatter):
            name = self._word(operation.formula) if operation.operands[2:] else "count"
            yield from (f"{name}_by_{self(operation.position)}", "bins")
        elif isinstance(operation, ir.Running):
            word = "running_peak" if operation.values is None else "running_total"
            read = (operation.values, operation.logs)
            yield word
            yield from (f"{word}_{self._word(x)}" for x in read if x is not None)
        elif isinstance(operation, ir.Select):
            yield from self._selection(operation)
        elif isinstance(operation, ir.Enumerate):
            yield f"{min(operation.target.axes).name}_index"

    def _selection(self, operation: ir.Select) -> Iterator[str]:
        source = self(operation.source)
        if isinstance(operation, ir.Gather):
            yield f"{source}_at_{'_'.join(self(at) for _, at in operation.positions)}"
            yield from (f"picked_{source}", "picked")
        elif isinstance(operation, ir.Restrict):
            yield f"{self(operation.members).removesuffix('s')}_{source}"
            yield from (f"{source}{self._labels[operation.members]}", "selected")
        elif isinstance(operation, ir.Rename):
            letters = "".join(letter(new) for _, new in operation.moves)
            yield from (f"{source}_{letters}", f"other_{source}", f"along_{letters}")
        else:
            yield from (f"padded_{source}", "padded")

    def _word(self, expr: Expr) -> str:
        if isinstance(expr, Var):
            return self(expr)
        if expr.is_number:
            return _NUMBERS.get(abs(expr), "constant")
        return min(self._formula(expr), key=lambda word: len(word) > _LONGEST // 2)

    def _formula(self, expr: Expr) -> Iterator[str]:
        if isinstance(expr, Var) or expr.is_number:
            yield self._word(expr)
        elif isinstance(expr, ir.Field):
            yield f"{self(expr.args[0])}_{expr.args[1].name}"
        elif expr.is_Add:
            first, *rest = ordered_terms(expr)
            signs = ("minus" if term.could_extract_minus_sign() else "plus" for term in rest)
            words = (f"{sign}_{self._word(x)}" for sign, x in zip(signs, rest, strict=True))
            yield "_".join([self._word(first), *words])
            yield from self._roles(sp.Add, expr)
        elif expr.is_Mul or (expr.is_Pow and expr.exp.is_Rational and expr.exp < 0):
            _, *sides = split_fraction(expr)
            top, bottom = ([x for x in ordered_factors(side) if not x.is_number] for side in sides)
            above, below = ("_".join(map(self._word, side)) for side in (top, bottom))
            yield above if not below else f"{above}_over_{below}" if above else f"per_{below}"
            yield from self._roles(sp.Mul, expr)
        elif expr.is_Pow:
            word = {2: "squared", 3: "cubed", sp.S.Half: "root"}.get(expr.exp, "power")
            yield from (f"{word}_{self._word(expr.base)}", word)
        else:
            record = record_of(expr)
            word = (record and record.hint) or _WORDS.get(type(expr)) or type(expr).__name__.lower()
            subject = self._subject(expr)
            if record and record.elementary:
                yield f"{record.elementary}_{subject}"
            yield from (word, f"{word}_{subject}")

    def _subject(self, expr: Expr) -> str:
        """The name of the largest array in it, or else of the latest value."""
        parts = sorted(expr.atoms(Var), key=lambda var: (len(var.axes), var.serial))
        return self(parts[-1]) if parts else "constant"

    def _roles(self, kind: type, expr: Expr) -> Iterator[str]:
        subject = self._subject(expr)
        for role in itertools.chain(*_ROLES.values()):
            subject = subject.removeprefix(f"{role}_")
        yield from (f"{role}_{subject}" for role in _ROLES[kind])
        yield "bracket" if kind is sp.Add else "coefficient"


def letter(axis: Axis) -> str:
    return re.sub(r"\W", "", axis.position.name)


def _arguments(steps: list[Operation]) -> Iterator[tuple[Var, str]]:
    """The values that a curve is taken of, which have customary names."""
    for step in steps:
        for formula in step.formulas_read:
            for call in formula.atoms(sp.Function):
                record, argument = record_of(call), call.args[0]
                if record and record.kernel and len(call.args) == 1:
                    argument = -argument if argument.could_extract_minus_sign() else argument
                    if isinstance(argument, Value):
                        yield argument, "margin" if any(map(ir.is_batch, argument.axes)) else "z"

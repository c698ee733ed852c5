"""Names the variables of a generated function, after what they hold."""

import builtins
import itertools
import keyword
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import sympy as sp
from sympy import Expr

from derive.codegen import ir
from derive.codegen.ir import Kind, Operation, Program, Value
from derive.codegen.passes import primitives as p
from derive.core import nodes
from derive.core.indices import Axis
from derive.core.variable import Var
from derive.functions import record_of
from derive.printing.arrangement import ordered_factors, ordered_terms, split_fraction

# What the body of a generated function may mention, so no argument can be called this.
RESERVED = frozenset({"np", "jnp", "jax", "torch", "math", "len", "Any", "Array", "group"})
_AVOIDED = RESERVED | {*dir(builtins), *keyword.kwlist, "l", "I", "O", "reduction"}
_LONGEST = 22
_SPELLED = 16  # the most letters in a name that spells its formula out
_WORDS = {
    ir.Above: "above",
    p.FinitePeak: "peak",
    p.OnItsAxis: "position",
    p.Gap: "gap",
    p.Hypot: "spread",
    p.Weighted: "weighted",
    nodes.Delta: "matches",
    nodes.Cases: "by_class",
    nodes.Iverson: "in_class",
    sp.Piecewise: "chosen",
}
_NUMBERS = {1: "one", 2: "two", sp.S.Half: "half"}
# What each kind of formula is called when its parts' names are too long to spell it out.
_DIFFERENCES = ("difference", "residual", "offset", "distance")
_SUMS = ("bracket", "inner", "combined", "outer")
_FACTORS = ("factor", "scale", "coefficient", "multiplier")
_PRODUCTS = ("weighted", "scaled", "weights", "product")
_QUOTIENTS = ("ratio", "share", "fraction", "quotient")


def class_name(export: str) -> str:
    """The usual name of the class that holds a function's results."""
    return export.title().replace("_", "")


class Names:
    """Each variable of a program has a name of its own, even if several loops make it."""

    def __init__(self, program: Program) -> None:
        arguments = (*program.export.arguments, *program.export.floors)
        self._names: dict[Var, str] = {argument: argument.name for argument in arguments}
        self._taken = {*_AVOIDED, *self._names.values()}
        if len(program.results) > 1:
            self._taken.add(class_name(program.export.name))
        steps = [step for step in ir.walk(program.steps) if not isinstance(step, ir.Loop)]
        self._operations = {target: step for step in steps for target in step.targets}
        self._labels = {
            step.target: "".join(str(int(value > 0)) for _, value in step.conditions)
            for step in steps
            if isinstance(step, ir.Members)
        }
        self._rows = {
            row: (array, step.axis)
            for step in steps
            if isinstance(step, ir.Scan)
            for array, row in zip(step.arrays, step.parameters[1:], strict=True)
        }
        self._arguments_of = dict(_arguments(steps))
        self._stems: dict[Var, str] = {}  # what stands for a long name inside another
        self._lengths: dict[Axis, str] = {}
        self._batches = {step.axis for step in steps if isinstance(step, ir.Members)}
        self._batches -= {axis for axis in self._batches if isinstance(axis, ir.MergedAxis)}
        self._at_points = {x for s in steps if isinstance(s, ir.Average) for x in s.formulas}
        self._aliases = _aliases(program)
        self._factors = dict(_factors_of_results(program, self._operations))
        hints = [value.hint for value in self._operations]
        # A name that only one value asks for is not given to another that happens to come first.
        for value in (*program.results, *self._operations):
            if isinstance(value, Value) and value not in self._names and value.hint:
                if value in program.results or hints.count(value.hint) == 1:
                    is_size = isinstance(self._operations[value], ir.Count | ir.Members)
                    if value.hint not in self._taken and not is_size and value not in self._aliases:
                        self._names[value] = self.fresh([value.hint])
        for value in self._operations:
            self(value)

    def __call__(self, var: Var) -> str:
        if var not in self._names:
            operation = self._operations.get(var)
            if var in self._aliases:
                self._names[var] = self(self._aliases[var])
            elif isinstance(operation, ir.Count) and operation.members is None:
                self._names[var] = self.length(operation.axis)
            else:
                self._names[var] = self.fresh(self._candidates(var))
        return self._names[var]

    def length(self, axis: Axis) -> str:
        """The variable that holds the length of a base axis."""
        if axis not in self._lengths:
            word = "samples" if axis.of_samples and len(self._batches) < 2 else axis.name.strip("#")
            self._lengths[axis] = self.fresh([f"n_{word}", f"{word}_length"])
        return self._lengths[axis]

    def fresh(self, candidates: Iterable[str]) -> str:
        """The first of these that is free and not too long, which is then taken."""
        words = [re.sub(r"\W+", "_", word).strip("_") for word in candidates]
        words = [word for word in words if word.isidentifier()] or ["value"]
        words = [word for word in words if not _stutters(word)] or words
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
        hint = str(getattr(var, "hint", var.name))
        if var in self._rows:
            array, axis = self._rows[var]
            yield from (f"{self(array)}_{letter(axis)}", f"{self._word(array)}_{letter(axis)}")
            return
        if operation is None:
            yield hint
            yield from ["previous", "earlier", "state"] * (hint == "before")
            yield from ["index" if hint in _AVOIDED else "trial"] * (not var.axes)
            return
        read = (x for x in reversed(operation.operands) if x not in self._labels)
        parts = list(map(self._word, read))
        suffix = self._class_of(var)
        if isinstance(operation, ir.Members | ir.Count) and len(self._batches) > 1:
            yield f"{operation.axis.name}_{'size' if hint == 'n' else hint}"
        if var in self._at_points:
            yield f"{hint}_here"
        if hint:
            yield from (hint if hint[-1].isdigit() else hint + suffix, hint)
            yield from _FACTORS * (hint == "factor")
            if isinstance(operation, ir.Moments):
                yield f"{operation.column.name}_{hint}"
            yield from (f"{hint}_{part}" for part in parts)
        described = list(self._described(operation))
        if var in self._arguments_of:
            yield self._arguments_of[var] + suffix
        elif described and not hint:
            self._stems.setdefault(var, min(described, key=lambda word: word.count("_")))
        if self._factors.get(var) in self._names:
            result = self._factors[var]
            is_negated = getattr(self._operations[result], "formula", None) == -var
            yield f"{'minus' if is_negated else 'unscaled'}_{self(result)}"
        yield from (word + suffix * (not word.endswith(suffix)) for word in described)
        brief = [word for word in described if "_" not in word] or described[-1:]
        yield from (f"{word}_{part}" for part in parts for word in brief[:1] if part != word)

    def _class_of(self, var: Var) -> str:
        """The label of the class that it is about, if that is just one: "0" or "1"."""
        operation = self._operations.get(var)
        if isinstance(operation, ir.Fold) and operation.members is not None:
            return self._labels[operation.members]
        if isinstance(operation, ir.Moments):
            return self._labels[operation.classes[operation.outputs.index(var)]]
        if isinstance(operation, ir.Map) and any(map(ir.is_batch, var.axes)):
            read = (x for x in operation.operands if x.axes or getattr(x, "kind", 0) is Kind.CENTRE)
            named = (*read, *(x for x in operation.operands if not isinstance(x, Value)))
            classes = {self(x)[-1] for x in named if self._is_of_class(x)}
            return classes.pop() if len(classes) == 1 else ""
        return ""

    def _is_of_class(self, var: Var) -> bool:
        name = self._names.get(var, "  ")
        return name[-1] in self._labels.values() and not name[-2:-1].isdigit()

    def _described(self, operation: Operation) -> Iterator[str]:
        """Names for its target, from the fullest to the briefest."""
        if isinstance(operation, ir.Map):
            yield from self._formula(operation.formula)
        elif isinstance(operation, ir.Reduce):
            word = {ir.How.SUM: "total", ir.How.MEAN: "mean", ir.How.MAX: "peak"}[operation.how]
            yield word if operation.how is ir.How.MAX else f"{word}_{self._word(operation.formula)}"
            yield from (f"{word}_{self._word(operation.formula)}", word)
        elif isinstance(operation, ir.Contract):
            left, right = (self._word(side) for side in (operation.left, operation.right))
            yield from _spelled(f"{left}_dot_{right}")
            word = "pooled" if ir.is_batch(operation.axis) else "projected"
            arrays = (x for x in operation.operands if x.axes)
            plain = sorted(arrays, key=lambda x: isinstance(self._aliases.get(x, x), Value))
            yield from (f"{word}_{self._word(plain[0])}", word)
        elif isinstance(operation, ir.Scatter):
            name = self._word(operation.formula) if operation.operands[2:] else "count"
            yield from (f"{name}_by_{self(operation.position)}", "bins")
        elif isinstance(operation, ir.Running):
            word = "running_peak" if operation.values is None else "running_total"
            read = (operation.values, operation.logs)
            yield word
            yield from (f"running_{self._word(x)}" for x in read if x is not None)
            yield word.removeprefix("running_")
        elif isinstance(operation, ir.Others | ir.Overwrite):
            yield "others" if isinstance(operation, ir.Others) else "residual"
        elif isinstance(operation, ir.Select):
            yield from self._selection(operation)
        elif isinstance(operation, ir.Enumerate):
            yield f"{min(operation.target.axes).name}_index"

    def _selection(self, operation: ir.Select) -> Iterator[str]:
        source = self._word(operation.source)
        if isinstance(operation, ir.Gather):
            yield f"{source}_at_{'_'.join(self(at) for _, at in operation.positions)}"
            yield from (f"picked_{source}", "picked")
        elif isinstance(operation, ir.Restrict):
            yield f"{self(operation.members).removesuffix('s')}_{source}"
            yield from (f"{source}{self._labels[operation.members]}", "selected")
        elif isinstance(operation, ir.Rename):
            letters = "".join(letter(new) for _, new in operation.moves)
            yield from (f"{source}_{letters}", f"other_{source}", source)
        elif isinstance(operation, ir.Merge):
            self._stems[operation.target] = source
            yield f"{source}_by_row"
        elif isinstance(operation, ir.Unmerge):
            self._stems[operation.target] = source
            yield f"all_{source}"
        elif isinstance(operation, ir.Extend):
            yield from (f"for_{self(operation.members)}", "padded")

    def _word(self, expr: Expr) -> str:
        """A short name for it, to be part of another."""
        if isinstance(expr, Var):
            name = self(expr := self._aliases.get(expr, expr))
            return name if name.count("_") < 2 and len(name) < 11 else self._stems.get(expr, name)
        if expr.is_number:
            return _NUMBERS.get(abs(expr), "constant")
        if expr.is_Mul and len(varying := [x for x in expr.args if ir.axes_of(x)]) == 1:
            return self._word(varying[0])
        return min(self._formula(expr), key=lambda word: word.count("_"))

    def _formula(self, expr: Expr) -> Iterator[str]:
        if isinstance(expr, Var) or expr.is_number:
            yield self._word(expr)
        elif isinstance(expr, ir.Field):
            yield f"{self(expr.args[0])}_{expr.args[1].name}"
        elif expr.is_Add:
            yield from self._sum(ordered_terms(expr))
        elif expr.is_Mul or (expr.is_Pow and expr.exp.is_Rational and expr.exp < 0):
            yield from self._product(expr)
        elif expr.is_Pow:
            word = {2: "square", 3: "cube", sp.S.Half: "root"}.get(expr.exp, "power")
            yield from (*_spelled(f"{word}_{self._word(expr.base)}"), word)
        else:
            record = record_of(expr)
            word = (record and record.hint) or _WORDS.get(type(expr)) or type(expr).__name__.lower()
            subject = self._subject(expr)
            if record and record.elementary and (subject.count("_") == 0 or not record.hint):
                yield from _spelled(f"{record.elementary}_{subject}")
            yield from (word, f"{word}_{subject}")

    def _sum(self, terms: list[Expr]) -> Iterator[str]:
        first, second, *others = terms
        is_difference = not others and second.could_extract_minus_sign()
        taken = self._operations.get(-second)
        if is_difference and isinstance(taken, ir.Reduce) and taken.how is ir.How.MAX:
            yield "shifted"
        if not others and all(isinstance(abs_, Var) or abs_ == 1 for abs_ in map(_unsigned, terms)):
            sign = "minus" if is_difference else "plus"
            if first != -1:
                yield from _spelled(f"{self._word(first)}_{sign}_{self._word(_unsigned(second))}")
        yield from _DIFFERENCES if is_difference else _SUMS

    def _product(self, expr: Expr) -> Iterator[str]:
        _, *sides = split_fraction(expr)
        top, bottom = ([x for x in ordered_factors(side) if not x.is_number] for side in sides)
        if len(top) == 1 and isinstance(top[0], Var) and not ir.axes_of(*bottom):
            word = "minus" if expr == -top[0] else "scaled"
            yield from _spelled(f"{word}_{self._word(top[0])}")
        if not any(map(ir.is_batch, ir.axes_of(expr))):
            yield from _FACTORS
        yield from _QUOTIENTS if ir.axes_of(*bottom) else _PRODUCTS

    def _subject(self, expr: Expr) -> str:
        """The name of the largest array in it, or else of the latest value."""
        parts = sorted(expr.atoms(Var), key=lambda var: (len(var.axes), var.serial))
        return self._word(parts[-1]) if parts else "constant"


def _stutters(name: str) -> bool:
    words = name.split("_")
    return any(first == second for first, second in itertools.pairwise(words))


def _spelled(name: str) -> list[str]:
    return [name] if len(name) <= _SPELLED and name.count("_") < 3 else []


def _unsigned(term: Expr) -> Expr:
    return -term if term.could_extract_minus_sign() else term


def _aliases(program: Program) -> dict[Var, Var]:
    """The renamed arrays that need no variable of their own, since no loop has two views of one."""
    steps = list(ir.walk(program.steps))
    renames = {x.target: x.source for x in steps if isinstance(x, ir.Rename)}
    for loop in (step for step in steps if isinstance(step, ir.Loop)):
        made = {x for step in loop.body for x in step.targets}
        read = {x for step in loop.body for x in step.operands} - made
        blocks = {renames.get(x, x) for x in read if loop.axis in x.axes}
        clashes = {renames.get(x, x) for x in read if loop.axis not in x.axes} & blocks
        twice = [renames.get(x, x) for x in read if loop.axis in x.axes]
        clashes |= {x for x in twice if twice.count(x) > 1}
        renames = {x: old for x, old in renames.items() if old not in clashes or x not in read}
    kept = {*program.results, *(x for s in steps if isinstance(s, ir.Loop) for x in s.outputs)}
    for step in (step for step in steps if isinstance(step, ir.Integrate)):
        pairs = zip(step.parameters[2:], step.arguments, strict=True)
        renames |= {own: outer for own, outer in pairs if outer not in renames}
    return {x: old for x, old in renames.items() if x not in kept}


def _factors_of_results(
    program: Program, operations: Mapping[Value, Operation]
) -> Iterator[tuple[Var, Var]]:
    """The sums that a result is only a multiple of, each with that result."""
    for result in program.results:
        if isinstance(last := operations.get(result), ir.Map) and last.formula.is_Mul:
            arrays = [
                x for x in last.formula.args if isinstance(x, Value) and x.axes == result.axes
            ]
            sources: list[Any] = [getattr(operations[x], "source", x) for x in arrays]
            folds = [x for x in sources if isinstance(operations.get(x), ir.Fold)]
            if len(folds) == 1:
                yield folds[0], result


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

"""Makes the operations that integrate: one for all the integrals that share a weight."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from sympy import Expr

from derive.calculus.indexing import moved
from derive.calculus.polynomials import quadratic_in
from derive.calculus.rewriting import rebuild
from derive.codegen import ir
from derive.codegen.ir import Operation, Value, axes_of
from derive.codegen.passes import primitives as p
from derive.codegen.passes.inlining import inlined
from derive.codegen.passes.quadrature.nodes import Height, Integrated
from derive.codegen.passes.table import OperationTable, needed, signless
from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.nodes import moves_of, symbol_of
from derive.core.symbols import Quantity
from derive.core.variable import Var

_NODES = Axis("nodes", "node")


@dataclass(frozen=True, eq=False)
class _Wanted(Operation):
    """An `Integrate`, while its formulas are still written in the `parameter` and outer values."""

    outputs: tuple[Value, ...]
    parameter: Value
    formulas: tuple[Expr, ...]
    ends: tuple[Expr, ...]
    marks: tuple[Expr, ...]
    routine: str


class Integrals:
    """`flat` and `prepare` are the flattener's."""

    def __init__(
        self,
        table: OperationTable,
        flat: Callable[[Expr], Expr],
        prepare: Callable[[Expr], Expr],
        graph: Graph,
    ) -> None:
        self._table, self._flat, self._prepare, self._graph = table, flat, prepare, graph

    def __call__(self, node: Height | Integrated) -> Expr:
        return self._height(node) if isinstance(node, Height) else self._integral(node)

    def _height(self, node: Height) -> Expr:
        parts, x, low, high, marks, routine = node.args
        parameter = self._table.value("point")
        formulas = tuple(self._inside(part, x, parameter) for part in parts)
        ends, marks = (tuple(map(self._flat, some)) for some in ((low, high), marks))
        wanted = self._enter(_Wanted((), parameter, formulas, ends, marks, routine.name))
        return wanted.outputs[0]

    def _integral(self, node: Integrated) -> Expr:
        """It has a call of its own for now, whose height makes up for the shared one."""
        body, x, height = node.args
        made = self._table.operations[self._flat(self._behind(height))]
        assert isinstance(made, _Wanted)
        formula = self._inside(body, x, made.parameter)
        own = self._enter(replace(made, formulas=(*made.formulas, formula)))
        return own.outputs[-1] * sp.exp(own.outputs[0] - self._flat(height))

    def _enter(self, wanted: _Wanted) -> _Wanted:
        axes = axes_of(*wanted.formulas, *wanted.ends, *wanted.marks)
        hints = ["height", *["integral"] * (len(wanted.formulas) - 1)]
        wanted = replace(wanted, outputs=tuple(self._table.value(hint, axes) for hint in hints))
        self._table.operations |= dict.fromkeys(wanted.outputs, wanted)
        return wanted

    def _behind(self, expr: Expr) -> Expr:
        if not isinstance(name := symbol_of(expr), Quantity):
            return expr
        return moved(self._prepare(name.definition), moves_of(expr), self._graph)

    def _inside(self, expr: Expr, x: Var, parameter: Value) -> Expr:
        """A formula in the parameter. Each part that is constant is a value, made only once."""

        def inside(part: Expr) -> Expr:
            if part == x:
                return parameter
            if not part.free_symbols or isinstance(part, p.Closure):
                return part
            if isinstance(part, Expr) and x not in self._graph.reach(part):
                weight, core = self._flat(part).as_coeff_Mul()
                return weight * (core if core.is_number else self._table.pinned(core))
            if isinstance(symbol_of(part), Quantity):
                return inside(self._behind(part))
            if isinstance(part, p.Scaled | p.Nonzero):
                return inside(sp.Mul(*part.args) if isinstance(part, p.Scaled) else part.args[0])
            if not part.is_Add and not part.is_Mul:
                return rebuild(part, inside)
            moving, fixed = sp.sift(part.args, lambda a: x in self._graph.reach(a), binary=True)
            return part.func(inside(part.func(*fixed)), *map(inside, moving))

        return inside(expr)


def join_integrals(table: OperationTable, roots: Collection[Var]) -> None:
    """One call serves all that have one parameter, unless some need the results of others."""
    operations = needed(table.operations, roots)
    if not any(isinstance(step, _Wanted) for step in operations.values()):
        return
    stages: dict[Var, int] = {}  # odd for an integral, and higher than that of all that it reads
    groups: dict[tuple[object, ...], list[_Wanted]] = {}
    for step in dict.fromkeys(table.operations.values()):
        stage = max(((stages.get(x, 0) + 1) // 2 * 2 for x in step.operands), default=0)
        stages |= dict.fromkeys(step.targets, stage + isinstance(step, _Wanted))
        if isinstance(step, _Wanted) and step.outputs[0] in operations:
            groups.setdefault((step.parameter, step.indices, stage), []).append(step)
    same: dict[Expr, Expr] = {}
    joined: dict[Operation, _Wanted] = {}
    for group in groups.values():
        outputs: dict[tuple[bool, Expr], Value] = {}
        for step in group:
            for k, (formula, output) in enumerate(zip(step.formulas, step.outputs, strict=True)):
                same[output] = outputs.setdefault((k > 0, formula), output)
        formulas = tuple(formula for _, formula in outputs)
        joined[group[0]] = replace(group[0], outputs=(*outputs.values(),), formulas=formulas)
    made: dict[Value, Operation] = {}
    for step in sorted(
        dict.fromkeys(table.operations.values()), key=lambda x: stages[x.targets[0]]
    ):
        if isinstance(step, _Wanted) and step not in joined:
            continue
        step = joined.get(step, step).rewritten(lambda part: part.xreplace(same))
        if isinstance(step, ir.Map) and step.formula in same and step.target not in roots:
            if step.target.axes == step.formula.axes:  # all that is left of making up for a height
                same[step.target] = step.formula
                continue
        made |= dict.fromkeys(step.targets, _closed(step) if isinstance(step, _Wanted) else step)
    table.operations = made


def _closed(step: _Wanted) -> ir.Integrate:
    """With its formulas as the body of a function, in which each part is computed once."""
    table, x = OperationTable(()), step.parameter
    arguments = sorted(sp.Tuple(*step.formulas).atoms(Var) - {x}, key=lambda var: var.serial)
    hints = "anchor", "offset", *(getattr(var, "hint", var.name) for var in arguments)
    anchor, offset, *own = (table.value(hint, [_NODES]) for hint in hints)
    inner = dict(zip(arguments, own, strict=True))

    def made(expr: Expr) -> Expr:
        if expr == x:
            return table.pinned(anchor + offset, x.hint)
        if not expr.args:
            return inner.get(expr, expr)
        if not isinstance(expr, Expr) or expr.is_number:
            return rebuild(expr, made)
        if (
            expr.could_extract_minus_sign()
            and signless(-expr)[0] > 0
            and (expr.is_Mul or expr.is_Add)
        ):
            return -made(-expr)
        if len(terms := quadratic_in(expr, x) or []) == 2 and terms[0] != 0:
            # A line keeps its digits however near to its zero the anchor is.
            start = table.pinned(made(expr.xreplace({x: anchor})), "at_anchor")
            weight, rate = made(terms[1]).as_coeff_Mul()
            return table.shared(
                start + weight * (rate if rate == 1 else table.pinned(rate, "rate")) * offset
            )
        formula = rebuild(expr, made)
        if isinstance(expr, p.Intermediate | p.Patch):
            return table.pinned(formula.args[0] if isinstance(expr, p.Intermediate) else formula)
        return formula if formula.is_number or formula.is_Atom else table.shared(formula)

    def result(formula: Expr, hint: str) -> Any:
        value = made(formula)
        return (
            table.add(ir.Map, hint, [_NODES], value)
            if value.is_number
            else table.pinned(value, hint)
        )

    hints = "level", *["term"] * (len(step.formulas) - 1)
    results = tuple(map(result, step.formulas, hints))
    body = tuple(x for x in inlined(table, results).values() if isinstance(x, ir.Map))
    parts = tuple(arguments), step.ends, step.marks, (anchor, offset, *own), results, body
    return ir.Integrate(step.outputs, step.routine, *parts)

"""Orders the locals, and fuses the reductions that are ready together into one pass."""

from collections.abc import Collection, Iterable

import sympy as sp
from sympy import Expr

from derive.codegen.ir import Assign, Attribute, Call, Define, Local, Step, call
from derive.core.errors import DerivationError
from derive.core.indices import Axis
from derive.core.symbols import Index, Labels, Vector, bounds
from derive.core.variable import Var

_FIRST = ("_everyone", "_members", "_moments", Attribute, "_floored", "_above")


def _inputs_of(local: Local) -> list[Local]:
    own = sorted(local.formula.atoms(Local), key=lambda other: other.serial)
    return own if local.members is None else [local.members, *own]


def closure(exprs: Iterable[Expr]) -> list[Local]:
    """The locals behind `exprs`, each after those that it needs."""
    order: dict[Local, None] = {}

    def visit(local: Local) -> None:
        if local not in order:
            for other in _inputs_of(local):
                visit(other)
            order[local] = None

    for expr in exprs:
        for local in sorted(expr.atoms(Local), key=lambda other: other.serial):
            visit(local)
    return list(order)


def depends_on(local: Local, var: Var) -> bool:
    if local.parameter == var:
        return False
    return local.formula.has(var) or any(depends_on(other, var) for other in _inputs_of(local))


def _is_moments(local: Local) -> bool:
    return isinstance(local.formula, Call) and local.formula.args[0].name == "_moments"


def _urgency(local: Local) -> tuple[int, str]:
    """Classes, then their sizes, moments and floors, then formulas. Passes wait, so as to fuse."""
    if local.sweep is not None:
        return len(_FIRST) + 1, ""
    head = local.formula.args[0].name if isinstance(local.formula, Call) else type(local.formula)
    return (_FIRST.index(head), local.hint) if head in _FIRST else (len(_FIRST), "")


class Scheduler:
    def __init__(self, sample_axes: Collection[Axis]) -> None:
        self.sample_axes = sample_axes

    def is_transient(self, local: Local) -> bool:
        """Whether it exists only inside a pass, a block at a time."""
        return not local.stored and not local.axes.isdisjoint(self.sample_axes)

    def steps(
        self, exprs: Iterable[Expr], done: set[Local], without: Var | None = None
    ) -> list[Step]:
        """Compute what `exprs` need and add it to `done`, bar what depends on `without`."""
        needed = [local for local in closure(exprs) if local not in done]
        inner = [local for local in needed if local.parameter is not None]
        unavailable = {without} | {local.parameter for local in inner}
        pending = [
            local
            for local in needed
            if not self.is_transient(local)
            and not any(var is not None and depends_on(local, var) for var in unavailable)
        ]
        behind: dict[Local, set[Local]] = {}
        for local in needed:
            own = _inputs_of(local)
            behind[local] = set(own).union(*(behind.get(other, ()) for other in own))
        steps: list[Step] = []
        while pending:
            waiting = set(pending)
            ready = [local for local in pending if waiting.isdisjoint(behind[local])]
            first = min(ready, key=_urgency)
            group = [first]
            if first.sweep is not None:
                group = [x for x in ready if x.sweep is not None and x.members == first.members]
                like = next(filter(None, (x.like for x in group)), None)
                group = [x for x in group if x.sweep != "each" or x.like == like]
                steps += self._sweep(group)
            elif _is_moments(first):
                group = [
                    x
                    for x in pending
                    if _is_moments(x) and x.formula.args[2] == first.formula.args[2]
                ]
                group.sort(key=lambda local: local.hint)
                members = [local.formula.args[3] for local in group]
                steps.append(Assign(tuple(group), Call(*first.formula.args[:3], *members)))
            elif first.parameter is not None:
                steps += self._solve(first, done)
            else:
                steps.append(Assign((first,), first.formula))
            done.update(group)
            pending = [local for local in pending if local not in group]
        return steps

    def _sweep(self, group: list[Local]) -> list[Step]:
        body: dict[Local, None] = {}
        arrays: set[Var] = set()

        def visit(expr: Expr) -> None:
            for var in sorted(expr.atoms(Var), key=lambda other: other.serial):
                if isinstance(var, Local) and self.is_transient(var):
                    visit(var.formula)
                    body[var] = None
                elif not var.axes.isdisjoint(self.sample_axes):
                    arrays.add(var)

        for local in group:
            visit(local.formula)
        if any(isinstance(array, Vector) for array in arrays):
            raise DerivationError("generated code cannot return a vector for each sample")
        if len({axis for array in arrays for axis in array.axes}) > 1:
            raise DerivationError("generated code cannot sum over pairs from two batches")
        function = Local("terms")
        members = group[0].members
        assert members is not None
        function.hint = "terms" if members.hint == "batch" else f"{members.hint[:-1]}_terms"
        parameters = tuple(sorted(arrays, key=lambda var: (isinstance(var, Labels), var.serial)))
        steps: list[Step] = [Assign((local,), local.formula) for local in body]
        kinds = tuple(local.sweep for local in group)
        likes = [local.like for local in group if local.like is not None]
        options = {"like": likes[0]} if likes else {}
        sweep = call("_sweep", function, parameters, members, kinds, **options)
        results = tuple(local.formula for local in group)
        return [Define(function, parameters, steps, results), Assign(tuple(group), sweep)]

    def _solve(self, root: Local, done: set[Local]) -> list[Step]:
        assert root.parameter is not None
        function = self.nested("equation", root.parameter, tuple(root.formula), done)
        low, high = bounds(root.parameter.domain)[:2]
        return [function, Assign((root,), call("_solve", function.name, low, high))]

    def nested(self, hint: str, var: Var, results: tuple[Expr, ...], done: set[Local]) -> Define:
        name = Local(hint)
        name.hint = hint
        return Define(name, (var,), self.steps(results, set(done)), results)

    def grid_steps(self, exprs: Iterable[Expr]) -> list[Step]:
        """The whole of each grid, for formulas that take all its points at once."""
        formulas = sp.Tuple(*exprs, *(local.formula for local in closure(exprs)))
        indices = sorted(formulas.atoms(Index), key=lambda index: index.serial)
        return [Assign((index,), call("_grid", index.range.points)) for index in indices]

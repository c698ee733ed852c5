"""How a formula depends on the samples of a batch: on each by itself, or on several at once."""

from collections.abc import Callable, Iterator

import sympy as sp
from sympy import Expr

from derive.calculus.recurrences import carried_axes
from derive.calculus.worksheet import Worksheet
from derive.core import nodes
from derive.core.entries import Export
from derive.core.indices import Axis, Position, Size
from derive.core.recurrences import Recurrence
from derive.core.symbols import Choice, Quantity
from derive.core.variable import Var


def batches(export: Export) -> list[Axis]:
    """The axes of samples that its arguments have."""
    axes = (axis.base for var in export.arguments for axis in var.dimensions)
    return list(dict.fromkeys(axis for axis in axes if axis.of_samples))


def unshared(export: Export) -> str:
    """Why processes cannot each hold a share of the samples, if they cannot."""
    for var in (*export.arguments, *export.results):
        indices = [axis for axis in var.axes if axis.of_samples and axis.points is None]
        if len(indices) > 1 or any(axis.base is not axis for axis in indices):
            return f"{var.name} runs over a second index of samples"
        if any(axis.is_ordered for axis in indices):
            return f"the samples of {var.name} have an order"
        if isinstance(var, Choice) and var.among.of_samples:
            return f"{var.name} picks among samples"
    return ""


def _over_everyone(expr: Expr) -> Expr:
    """With each sum over a class as one over its whole batch."""
    return expr.replace(
        lambda x: isinstance(x, nodes.Total) and bool(x.range.conditions),
        lambda x: nodes.Total(nodes.membership(x.range) * x.body, x.range.whole.marker),
    )


class SampleDependence:
    """Answers from worked-out formulas, where no derivative or substitution hides a dependence."""

    def __init__(self, sheet: Worksheet) -> None:
        self.sheet = sheet
        self._growths: dict[tuple[Expr, Axis], Expr] = {}

    def _parts(self, expr: Expr) -> Iterator[Expr]:
        """Every node of `expr` and of the formulas behind it."""
        behind = (q for q in self.sheet.graph.reach(expr) if isinstance(q, Quantity))
        for formula in (expr, *map(self.sheet.result, behind)):
            yield from sp.preorder_traversal(formula)

    def is_local(self, result: Quantity, argument: Var) -> bool:
        """Whether each entry depends only on the argument's entries that have its own indices."""
        shared = {axis.base for axis in result.axes & argument.axes}
        for part in self._parts(result):
            if isinstance(part, nodes.Reduction):
                crossed = {part.range.axis.base}
            elif isinstance(part, nodes.Read):
                crossed = {axis.base for axis in part.moves}
            elif isinstance(part, Recurrence):
                crossed = {x.base for x in part.before.axes - carried_axes(part, self.sheet.graph)}
            elif isinstance(part, nodes.Node) and part.args:  # a node that takes an index away
                inside = (self.sheet.graph.axes(arg) for arg in part.args)
                crossed = set().union(*inside) - self.sheet.graph.axes(part)
            else:
                continue
            if crossed & shared and argument in self.sheet.graph.reach(part):
                return False
        return True

    def is_apart(self, expr: Expr, batch: Axis) -> bool:
        """Whether it sees no other sample than its own, nor the batch's size or its place there."""
        for part in self._parts(expr):
            if isinstance(part, Size) and part.range.axis.base is batch:
                return False
            if isinstance(part, Position) and part.axis.base is batch:
                return False
            if isinstance(part, Var) and any(a.base is batch and a is not batch for a in part.axes):
                return False
        return True

    def has_pairs(self, expr: Expr, batch: Axis) -> bool:
        """Whether it sums over a second index of the batch."""
        axes = (part.range.axis for part in self._parts(expr) if isinstance(part, nodes.Reduction))
        return any(axis.base is batch and axis is not batch for axis in axes)

    def terms(self, loss: Quantity, batch: Axis) -> Expr | None:
        """What the loss is the mean of, if each term depends on one sample only."""
        power, terms = self._split(loss, batch)
        return terms if power == -1 else None

    def power(self, result: Quantity, batch: Axis) -> int | None:
        """p, if a result is n**p times terms of one sample each, or times the sum of those."""
        expr = result
        while isinstance(slope := getattr(expr, "definition", expr), nodes.Slope):
            if isinstance(slope.args[1], Quantity):
                return None
            expr = slope.args[0]
        if batch in self.sheet.derivation.graph.axes(expr):
            return 0 if self.is_apart(expr, batch) else None
        return self._split(expr, batch)[0]

    def growth(self, expr: Expr, batch: Axis) -> Expr:
        """The power of the batch's size that it grows with: 0 for a mean, and 1 for a sum."""
        if (expr, batch) not in self._growths:
            self._growths[expr, batch] = self._find_growth(expr, batch)
        return self._growths[expr, batch]

    def _find_growth(self, expr: Expr, batch: Axis) -> Expr:
        if isinstance(expr, Size):
            return sp.S(int(expr.range.axis.base is batch))
        if isinstance(expr, Quantity):
            return self.growth(self.sheet.result(expr), batch)
        if expr.is_Mul:
            return sp.Add(*(self.growth(factor, batch) for factor in expr.args))
        if expr.is_Pow and expr.exp.is_number:
            return expr.exp * self.growth(expr.base, batch)
        parts = expr.args if expr.is_Add or isinstance(expr, sp.Max | sp.Min | sp.Abs) else ()
        if isinstance(expr, sp.Piecewise):
            parts = [pair.expr for pair in expr.args]
        elif nodes.is_linear(expr):  # worked out, a sum is a size times a mean
            parts = [expr.args[k] for k in expr.linear_in]
        return max((self.growth(part, batch) for part in parts if part != 0), default=sp.S.Zero)

    def is_separable(self, loss: Quantity, batch: Axis) -> bool:
        """Whether each term depends on one sample, even if they are summed class by class."""
        return self._split(loss, batch, by_class=True)[0] is not None

    def _split(
        self, expr: Expr, batch: Axis, by_class: bool = False
    ) -> tuple[int | None, Expr | None]:
        """The power, and the terms. The author's own form is preferred to the worked-out one."""
        written = set(self.sheet.derivation.equations)

        def typed(quantity: Quantity) -> Expr:
            return _over_everyone(quantity.definition) if by_class else quantity.definition

        for formula in (typed, self.sheet.result):
            spread = self._spread(expr, batch, formula)
            if spread is not None and spread.atoms(Quantity) <= written:
                for power in (-1, 0):
                    scale = batch.whole.size ** (power + 1)
                    terms = sp.Add(*(term / scale for term in sp.Add.make_args(spread)))
                    if by_class:  # a size may stand outside a bracket of sums
                        terms = sp.Add(*map(sp.factor_terms, sp.Add.make_args(terms)))
                    if self.is_apart(terms, batch):
                        return power, terms
        return None, None

    def _is_constant(self, expr: Expr, batch: Axis) -> bool:
        """Whether it depends on the batch through its size at most."""
        reductions = (part for part in self._parts(expr) if isinstance(part, nodes.Reduction))
        return all(part.range.axis.base is not batch for part in reductions)

    def _spread(self, expr: Expr, batch: Axis, formula: Callable[[Quantity], Expr]) -> Expr | None:
        """A formula whose mean over the batch is `expr`, if that is linear in means and sums."""
        size = batch.whole.size
        if self._is_constant(expr, batch):
            return expr
        if isinstance(expr, Quantity):
            return None if expr.conditional else self._spread(formula(expr), batch, formula)
        if isinstance(expr, nodes.Mean | nodes.Total):
            if expr.range is batch.whole:
                return expr.body * (size if isinstance(expr, nodes.Total) else 1)
            if expr.range.axis.base is batch:
                return None
            body = self._spread(expr.body, batch, formula)
            return None if body is None else expr.func(body, expr.args[1])
        if not (expr.is_Add or expr.is_Mul):
            return None
        means = [x for x in expr.args if not self._is_constant(x, batch)]
        parts = [self._spread(arg, batch, formula) for arg in expr.args]
        if (expr.is_Mul and len(means) > 1) or any(part is None for part in parts):
            return None
        return expr.func(*parts)

"""The usual slips, as changes to any derivation, and the values that a changed one takes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from derive.compare.reference import Reference
from derive.core import nodes
from derive.core.indices import Size
from derive.core.nodes import Mean, Slope
from derive.core.symbols import Given, Labels, Quantity, bounds
from derive.core.variable import Var
from derive.functions import Phi, Phi_inv
from derive.oracle.points import Point
from derive.oracle.reference import Oracle

_DIGITS = 14
_ANY = sp.Dummy()

Change = Callable[[Expr], Expr]


@dataclass(frozen=True, eq=False)
class Slip:
    kind: str  # two slips of one kind are not combined
    text: str
    nodes: Mapping[Expr, Change] = field(default_factory=dict)  # changes inside the formulas
    inputs: Mapping[Var, Callable[[Any], Any]] = field(default_factory=dict)
    value: Change | None = None
    gradient: Change | None = None
    detached: tuple[Quantity, ...] = ()

    @property
    def moves_value(self) -> bool:
        return not (self.gradient or self.detached)


class Slips:
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._graph = reference.verifier.oracle.graph
        self._formula = self._graph.formula
        self._roots = reference.results[:1] if reference.wrt is not None else reference.results
        reach = self._graph.reach(sp.Tuple(*self._roots))
        self._reach = sorted(reach, key=lambda var: var.serial)
        self._quantities = [var for var in self._reach if isinstance(var, Quantity)]
        # Each node of the formulas, with the first quantity that holds it.
        self._homes: dict[Expr, Quantity] = {}
        for quantity in self._quantities:
            for node in sp.preorder_traversal(self._formula(quantity)):
                self._homes.setdefault(node, quantity)
        self._oracles: dict[tuple[Slip, ...], Oracle] = {}
        self.all = [*self._of_inputs(), *self._of_formulas(), *self._of_results()]

    def values(self, slips: tuple[Slip, ...], part: int, point: Point) -> np.ndarray:
        """A result of the derivation with these slips. Raises ArithmeticError if it has none."""
        oracle, wrt = self._oracle(tuple(slip for slip in slips if slip.nodes)), self._reference.wrt
        is_gradient = wrt is not None and part == 1
        moved, expr = dict(point), self._reference.results[0 if is_gradient else part]
        for slip in slips:
            moved |= {var: change(moved[var]) for var, change in slip.inputs.items()}
            expr = slip.value(expr) if slip.value else expr
        if is_gradient:
            held = (quantity for slip in slips for quantity in slip.detached)
            moved |= {q: oracle.values(q, moved, [{}], 2 * _DIGITS)[0] for q in held}
            expr = Slope(expr, wrt)
            for slip in slips:
                expr = slip.gradient(expr) if slip.gradient else expr
        places = self._reference.verifier.oracle.places(self._reference.results[part], point)
        return np.array([float(x) for x in oracle.values(expr, moved, places, _DIGITS)])

    def _oracle(self, slips: tuple[Slip, ...]) -> Oracle:
        def rewritten(node: Expr) -> Expr:
            arguments = tuple(map(rewritten, node.args))
            new = node if arguments == node.args else node.func(*arguments)
            for slip in slips:
                new = slip.nodes[node](new) if node in slip.nodes else new
            return new

        if slips not in self._oracles:
            self._oracles[slips] = Oracle(cache(lambda q: rewritten(self._formula(q))))
        return self._oracles[slips]

    def _of_inputs(self) -> Iterator[Slip]:
        arguments = self._reference.export.arguments
        limits = {end for var in arguments for end in var.domain.free_symbols}
        rates = []
        for var in arguments:
            if isinstance(var, Labels):
                text = f"the two classes of {var} are swapped"
                yield Slip(var.name, text, inputs={var: lambda y: tuple(-k for k in y)})
            elif isinstance(var, Given) and bounds(var.domain)[:2] == (0, 1) and var not in limits:
                rates.append(var)
                text = f"{var} and 1 - {var} are mixed up"
                yield Slip(var.name, text, inputs={var: lambda rate: 1 - rate})
        quantiles = [node for node in self._homes if isinstance(node, Phi_inv)]
        if quantiles and not rates:
            text = "a rate and 1 - rate are mixed up in the normal quantile"
            yield Slip("quantile", text, dict.fromkeys(quantiles, lambda node: -node))

    def _of_formulas(self) -> Iterator[Slip]:
        variances = {node: size for node in self._homes if (size := self._variance(node))}
        yield from self._each_and_all(
            "the divisor is n - 1, not n, in {} (the default of torch.std, torch.var and pandas)",
            {node: _times(size / (size - 1)) for node, size in variances.items()},
        )
        roots = [
            node
            for node in self._homes
            if node.is_Pow and node.exp == sp.S.Half and self._behind(node.base) in variances
        ]
        yield from self._each_and_all(
            "the square root is missing in {}", dict.fromkeys(roots, lambda node: node**2)
        )
        means = [node for node in self._homes if isinstance(node, Mean)]
        yield from self._each_and_all(
            "a sum is taken for the mean in {}", {node: _times(node.args[1]) for node in means}
        )
        # The calculus writes a sum as a size times a mean.
        sums = [node for node in means if node.args[1] in self._formula(self._homes[node]).args]
        yield from self._each_and_all(
            "a mean is taken for the sum in {}", {node: _times(1 / node.args[1]) for node in sums}
        )
        if cdfs := [node for node in self._homes if isinstance(node, Phi)]:
            unscaled = dict.fromkeys(cdfs, lambda node: Phi(sp.sqrt(2) * node.args[0]))
            yield Slip("erf", "the argument of erf is not divided by sqrt(2)", unscaled)

    def _of_results(self) -> Iterator[Slip]:
        if len(self._roots) == 1:
            name = "loss" if self._reference.wrt is not None else self._roots[0].name
            yield Slip("result", f"it returns 1 - {name}", value=lambda value: 1 - value)
            yield Slip("result", "the sign is reversed", value=_times(-1))
        if (wrt := self._reference.wrt) is None:
            return
        alike: dict[Expr, list[Quantity]] = defaultdict(list)
        for q in self._quantities:
            if q not in self._roots and not q.axes and wrt in self._graph.reach(q):
                alike[self._outline(q)].append(q)
        for group in alike.values():
            for held in dict.fromkeys([tuple(group), *((q,) for q in group)]):
                names = " and ".join(q.name for q in held)
                text = f"no gradient flows through {names} (detached, or treated as constant)"
                yield Slip(f"detached {group[0]}", text, detached=held)
        yield Slip("gradient", "the gradient's sign is reversed", gradient=_times(-1))
        sizes = [v for v in self._reach if isinstance(v, Size) and v.range.points is None]
        for size in dict.fromkeys(size.range.whole.size for size in sizes):
            yield Slip("gradient", "the gradient is not divided by n", gradient=_times(size))
        classes = [size for size in sizes if size.range.conditions]
        if classes and wrt.axes == {classes[0].range.axis}:
            own = sp.Add(*(size * nodes.membership(size.range) for size in classes))
            text = "the gradient is not divided by the size of the class"
            yield Slip("gradient", text, gradient=_times(own))

    def _each_and_all(self, text: str, changes: dict[Expr, Change]) -> Iterator[Slip]:
        for changed in dict.fromkeys([tuple(changes), *((node,) for node in changes)]):
            if changed:
                names = " and ".join(dict.fromkeys(self._homes[node].name for node in changed))
                yield Slip(text, text.format(names), {node: changes[node] for node in changed})

    def _behind(self, expr: Expr) -> Expr:
        return self._behind(self._formula(expr)) if isinstance(expr, Quantity) else expr

    def _variance(self, node: Expr) -> Size | None:
        """The batch's size, if the node is a variance or a covariance over it."""
        if isinstance(node, Mean):
            factors = sp.Mul.make_args(self._behind(node.body))
            powers = [factor.as_base_exp() for factor in factors]
            if sum(power for base, power in powers if self._is_centred(base)) == 2:
                return node.args[1]
        elif node.is_Add and len(node.args) == 2:  # the mean square less the squared mean
            for square, other in (node.args, node.args[::-1]):
                base, power = (-other).as_base_exp()
                mean = self._behind(base)
                if power == 2 and isinstance(mean, Mean):
                    if self._behind(square) == Mean(mean.body**2, mean.args[1]):
                        return mean.args[1]
        return None

    def _is_centred(self, expr: Expr) -> bool:
        terms = sp.Add.make_args(self._behind(expr))
        means = (self._behind(sign * term) for term in terms for sign in (1, -1))
        return len(terms) > 1 and any(isinstance(mean, Mean) for mean in means)

    def _outline(self, quantity: Quantity) -> Expr:
        """The same for quantities that differ only in their class, as two deviations do."""
        formula = self._formula(quantity)
        return formula.xreplace(dict.fromkeys(formula.atoms(Quantity, Size), _ANY))


def _times(factor: Any) -> Change:
    return lambda expr: factor * expr

"""The usual slips, as changes to any derivation."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from sympy import Expr

from derive.core import nodes
from derive.core.entries import Export
from derive.core.graph import Graph
from derive.core.indices import Axis, Size
from derive.core.nodes import Mean, Read, Reduction, Slope, Total
from derive.core.symbols import Choice, Given, Labels, Quantity, bounds
from derive.core.variable import Var
from derive.functions import Phi, Phi_inv, sigmoid
from derive.oracle.points import Point, is_real
from derive.printing.plain import plain_text

_ANY = sp.Dummy()
_MOST_NAMES = 8  # of each kind, so that a deep network does not bring a slip for every layer

Change = Callable[[Expr], Expr]


@dataclass(frozen=True, eq=False)
class Slip:
    kind: str  # two slips of one kind are not combined
    text: str
    alone: str = ""  # the text if it is in one result only, with {} for that result
    nodes: Mapping[Expr, Change] = field(default_factory=dict)  # changes inside the formulas
    instead: Mapping[Expr, Expr] = field(default_factory=dict)  # parts typed as something else
    inputs: Callable[[Point], Point] | None = None
    detached: tuple[Quantity, ...] = ()
    factor: Expr = sp.S.One  # on the result
    offset: float = 0  # added to a result that is no derivative
    in_derivatives: bool = False  # it leaves the other results as they are
    is_generic: bool = False  # it says less than another slip with the same effect would
    is_lone: bool = False  # there are too many of its kind to try them with other slips

    @property
    def rewrites(self) -> bool:
        return bool(self.nodes or self.instead)

    @property
    def is_outward(self) -> bool:
        """Whether it can be made in one result and not in those that the result comes from."""
        return self.in_derivatives or not (self.rewrites or self.inputs)


class Slips:
    def __init__(self, graph: Graph, export: Export, value_name: str) -> None:
        self._graph, self._formula, self._export = graph, graph.formula, export
        self._reach = sorted(graph.reach(sp.Tuple(*export.results)), key=lambda var: var.serial)
        self._quantities = [var for var in self._reach if isinstance(var, Quantity)]
        # Each node of the formulas, with the first quantity that holds it.
        self._homes: dict[Expr, Quantity] = {}
        for quantity in self._quantities:
            for node in sp.preorder_traversal(self._formula(quantity)):
                self._homes.setdefault(node, quantity)
        self._slopes = [node for node in self._homes if isinstance(node, Slope)]
        self._wrt = [var for var in export.arguments if any(s.args[1] == var for s in self._slopes)]
        self.all = [
            *self._of_inputs(),
            *self._of_formulas(),
            *self._of_axes(),
            *self._of_results(value_name),
            *self._of_detaching(),
            *self._of_chain_rule(),
            *self._of_links(),
            *itertools.islice(self._of_terms(), 4 * _MOST_NAMES),
        ]

    def _of_inputs(self) -> Iterator[Slip]:
        arguments = self._export.arguments
        limits = {end for var in arguments for end in var.domain.free_symbols}
        rates = []
        for var in arguments:
            if isinstance(var, Labels):
                text = f"the two classes of {var} are swapped"
                yield Slip(var.name, text, inputs=_changing(var, lambda y: tuple(-k for k in y)))
            elif isinstance(var, Given) and bounds(var.domain)[:2] == (0, 1) and var not in limits:
                rates.append(var)
                text = f"{var} and 1 - {var} are mixed up"
                yield Slip(var.name, text, inputs=_changing(var, lambda rate: 1 - rate))
        for a, b in itertools.combinations(filter(is_real, arguments), 2):
            if a.dimensions == b.dimensions:
                swap = {a: _replacing(b), b: _replacing(a)}
                yield Slip("exchange", f"{a} and {b} are exchanged", nodes=swap)
        quantiles = [node for node in self._homes if isinstance(node, Phi_inv)]
        if quantiles and not rates:
            text = "a rate and 1 - rate are mixed up in the normal quantile"
            yield Slip("quantile", text, nodes=dict.fromkeys(quantiles, lambda node: -node))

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
            "a sum is taken for the mean in {}", {node: _times(node.size) for node in means}
        )
        sums = [node for node in self._homes if isinstance(node, Total)]
        yield from self._each_and_all(
            "a mean is taken for the sum in {}", {node: _times(1 / node.size) for node in sums}
        )
        if cdfs := [node for node in self._homes if isinstance(node, Phi)]:
            unscaled = dict.fromkeys(cdfs, lambda node: Phi(sp.sqrt(2) * node.args[0]))
            yield Slip("erf", "the argument of erf is not divided by sqrt(2)", nodes=unscaled)

    def _of_links(self) -> Iterator[Slip]:
        """Logits and probabilities, each taken for the other."""
        if squashed := [node for node in self._homes if isinstance(node, sigmoid)]:
            text = "the sigmoid is missing: logits are taken for probabilities"
            bare = dict.fromkeys(squashed, lambda node: node.args[0])
            yield Slip("link", text, nodes=bare, is_lone=True)
        for var in filter(is_real, self._export.arguments):
            links = {"sigmoid": sigmoid(var)} if var.axes else {}
            for axis in (a for a in var.dimensions[-1:] if not (a.of_samples or a.hidden)):
                links["softmax"] = sp.exp(var) / Total(sp.exp(var), axis.whole.marker)
            for word, link in links.items():
                text = f"an extra {word} is applied to {var}"
                yield Slip("link", text, nodes={var: _replacing(link)}, is_lone=True)

    def _of_terms(self) -> Iterator[Slip]:
        for total, home in reversed(self._homes.items()):
            for term in total.args if total.is_Add else ():
                words = f"the term {plain_text(term)} in {home.name}"
                for times, fault in ((2, "has the wrong sign"), (1, "is missing")):
                    typed = total - times * term
                    if self._graph.axes(typed) == self._graph.axes(total):
                        text, instead = f"{words} {fault}", {total: typed}
                        yield Slip("term", text, instead=instead, is_generic=True, is_lone=True)

    def _of_axes(self) -> Iterator[Slip]:
        whole = [n for n in self._homes if isinstance(n, Reduction) and not n.range.conditions]
        axes = sorted({node.range.axis for node in whole})
        for right, wrong in itertools.permutations(axes, 2):
            if right.base is wrong.base and right.base.in_matrices:
                continue  # the indices of a matrix product are not the author's
            own = [n for n in whole if n.range.axis is right and wrong in self._graph.axes(n.body)]
            words = f"over {_named(wrong)}, not over {_named(right)} (a wrong axis)"
            text = f"the reduction in {{}} runs {words}"
            yield from self._each_and_all(text, dict.fromkeys(own, _over(wrong)))
            for var in self._export.arguments:  # as in log_softmax(z, dim=0)[i, y[i]]
                if isinstance(var, Choice) and var.among is right:
                    yield from self._each_and_all(text, dict.fromkeys(own, _over(wrong, var)))
            if own and (others := [node for node in whole if node.range.axis is wrong]):
                changes = dict.fromkeys(own, _over(wrong)) | dict.fromkeys(others, _over(right))
                yield Slip("axes", f"the inner reduction runs {words}", nodes=changes)
                means = [node for node in others if isinstance(node, Mean)]
                yield from self._each_and_all(
                    f"the mean in {{}} divides by the size of {_named(right)}, "
                    f"not of {_named(wrong)} (a wrong axis)",
                    dict.fromkeys(means, _times(wrong.whole.size / right.whole.size)),
                )

    def _of_results(self, name: str) -> Iterator[Slip]:
        minus = sp.S.NegativeOne
        yield Slip("result", "the sign is reversed", "the {}'s sign is reversed", factor=minus)
        if not self._formula(self._export.results[0]).has(Slope):
            yield Slip("result", f"it returns 1 - {name}", factor=minus, offset=1)

        def scaled(factor: Expr, words: str) -> Slip:
            return Slip("scale", f"it {words}", f"the {{}} {words}", factor=factor, is_generic=True)

        sizes = [v for v in self._reach if isinstance(v, Size) and v.range.points is None]
        for size in dict.fromkeys(size.range.whole.size for size in sizes):
            axis = size.range.axis
            n = "n" if axis.of_samples else f"the size of {_named(axis)}"
            yield scaled(size, f"is not divided by {n}")
            yield scaled(1 / size, f"is divided by {n} once too often")
        classes = [size for size in sizes if size.range.conditions]
        if classes and any(var.axes == {classes[0].range.axis} for var in self._wrt):
            own = sp.Add(*(size * nodes.membership(size.range) for size in classes))
            yield scaled(own, "is not divided by the size of the class")
        for var in self._export.arguments:
            for power in (1, -1, 2, -2) if isinstance(var, Given) else ():
                words = "has a surplus factor of" if power > 0 else "lacks a factor of"
                yield scaled(var**power, f"{words} {var ** abs(power)}")

    def _intermediates(self) -> list[Quantity]:
        """The names between the inputs and what is differentiated."""
        tops = {var for slope in self._slopes for var in slope.args[0].free_symbols}
        return [
            q
            for q in self._quantities
            if q not in tops
            and not self._formula(q).has(Slope)
            and not self._graph.reach(q).isdisjoint(self._wrt)
            and set(self._graph.inputs(q)) <= {*self._export.arguments, *self._export.floors}
        ]

    def _of_detaching(self) -> Iterator[Slip]:
        alike: dict[Expr, list[Quantity]] = defaultdict(list)
        for q in self._intermediates():
            if len(q.axes) < 2:
                alike[self._outline(q)].append(q)
        for group in alike.values():
            for held in dict.fromkeys([tuple(group), *((q,) for q in group[:_MOST_NAMES])]):
                names = " and ".join(q.name for q in held)
                text = f"no gradient flows through {names} (detached, or treated as constant)"
                yield Slip(f"detached {group[0]}", text, detached=held, in_derivatives=True)

    def _of_chain_rule(self) -> Iterator[Slip]:
        for var in self._wrt:
            slopes = [slope for slope in self._slopes if slope.args[1:] == (var,)]
            links: dict[str, Change] = {}
            if bounds(var.domain)[:2] == (0, 1):
                links[f"the logit of {var}"] = _through(sp.log(var / (1 - var)))
            elif any(isinstance(node, sigmoid | sp.exp) for node in self._homes):
                links[f"the probability sigmoid({var})"] = _through(sigmoid(var))
                links[f"exp({var})"] = _through(sp.exp(var))
            for q in [q for q in self._intermediates() if q.axes == var.axes][-_MOST_NAMES:]:
                links[q.name] = _with_respect_to(q)
            for link, change in links.items():
                text = f"the derivative is taken in {link}, not in {var}: the chain rule is missing"
                changes = dict.fromkeys(slopes, change)
                is_name = link.isidentifier()
                yield Slip("chain", text, nodes=changes, in_derivatives=True, is_generic=is_name)

    def _each_and_all(self, text: str, changes: dict[Expr, Change]) -> Iterator[Slip]:
        for changed in dict.fromkeys(
            [tuple(changes), *((node,) for node in [*changes][:_MOST_NAMES])]
        ):
            if changed:
                names = " and ".join(dict.fromkeys(self._homes[node].name for node in changed))
                yield Slip(
                    text, text.format(names), nodes={node: changes[node] for node in changed}
                )

    def _behind(self, expr: Expr) -> Expr:
        return self._behind(self._formula(expr)) if isinstance(expr, Quantity) else expr

    def _variance(self, node: Expr) -> Size | None:
        """The batch's size, if the node is a variance or a covariance over it."""
        if isinstance(node, Mean | Total):
            factors = sp.Mul.make_args(self._behind(node.body))
            powers = [factor.as_base_exp() for factor in factors]
            if sum(power for base, power in powers if self._is_centred(base)) == 2:
                return node.size
        elif node.is_Add and len(node.args) == 2:  # the mean square less the squared mean
            for square, other in (node.args, node.args[::-1]):
                base, power = (-other).as_base_exp()
                mean = self._behind(base)
                if power == 2 and isinstance(mean, Mean):
                    if self._behind(square) == Mean(mean.body**2, mean.args[1]):
                        return mean.size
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


def _replacing(new: Expr) -> Change:
    return lambda expr: new


def _changing(var: Var, change: Callable[[Any], Any]) -> Callable[[Point], Point]:
    return lambda point: {**point, var: change(point[var])}


def _over(axis: Axis, at: Choice | None = None) -> Change:
    def change(node: Expr) -> Expr:
        if not isinstance(node, Reduction):  # another slip has changed it
            return node
        moved = type(node)(node.body, axis.whole.marker)
        return moved if at is None else Read.of(moved, {at.among: at})

    return change


def _through(link: Expr) -> Change:
    return lambda slope: slope / Slope(link, slope.args[1])


def _with_respect_to(name: Quantity) -> Change:
    return lambda slope: Slope(slope.args[0], name)


def _named(axis: Axis) -> str:
    if axis.base is not axis:
        return f"the index {axis.position}"
    return "the samples" if axis.of_samples else "the features" if axis.hidden else axis.name

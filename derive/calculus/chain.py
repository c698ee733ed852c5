"""The chain rule over a table of named quantities.

In a scalar, or along a direction, each port's own derivative is carried forwards. In an array that
would make a Jacobian of every name, so weights are pulled back to the array instead, where a delta
meets each sum. Either way each name is visited once, and a long result is given a name.
"""

from collections.abc import Callable, Mapping

import sympy as sp
from sympy import Expr, S

from derive.calculus.gating import times
from derive.calculus.indexing import moved, positions_of, unused
from derive.calculus.order import offset_of, shifted
from derive.calculus.partials import Differential, Partials, scaled
from derive.calculus.recurrences import Unrolled, under_one_test
from derive.calculus.rewriting import by_cases, factored, mean_of, substitute, unfold
from derive.core import nodes
from derive.core.conditions import kept as gated
from derive.core.expressions import node_count
from derive.core.graph import Graph
from derive.core.indices import Axis, Position, Range
from derive.core.memo import memoised
from derive.core.nodes import symbol_of
from derive.core.recurrences import Recurrence, recurrence_of, rests_on_a_recurrence
from derive.core.symbols import Quantity
from derive.core.variable import Var

IMPLICIT_FUNCTION = "the implicit function theorem"

# Results with more nodes than this are named before they are used again.
_LONG_SCALAR, _LONG_ARRAY = 400, 60

Sums = tuple[Range, ...]
# The sum over the ranges of a weight times the port's differential, by (port, ranges).
Pending = dict[tuple[Expr, Sums], Expr]


class Chain:
    """Derivatives in `wrt`, a symbol or one read at twins.

    `known` maps means and integrals to the names that they have. `name` gives a long intermediate
    result a symbol, from the result and a hint. `totals` are derivatives that are known already.

    With `stops`, `stop_gradient` holds its argument constant, as in a derivative that an author
    asks for. A proof that rests on slopes needs the true ones.
    """

    def __init__(
        self,
        graph: Graph,
        known: Mapping[Expr, Expr],
        wrt: Expr,
        along: Expr | None = None,
        name: Callable[[Expr, str], Expr] | None = None,
        totals: Mapping[Quantity, Expr] | None = None,
        *,
        stops: bool = False,
    ) -> None:
        self.graph, self.known, self.along = graph, known, along
        self.wrt: Var = symbol_of(wrt)
        self.lemmas: set[str] = set()
        self._entry, self._name = positions_of(wrt), name or graph.auxiliary
        self._backwards = along is None and bool(self.wrt.axes)
        self._partials = Partials(graph, known, self.wrt, self.lemmas, stops)
        self._totals: dict[Expr, Expr] = dict(totals or {})
        # Symbols that stand for roots inside their own equations, where they do not move.
        self._held: dict[Expr, Expr] = {}
        self._unrolled: dict[Quantity, Unrolled] = {}
        self._in_own_terms = name is None  # code keeps more digits without the names

    def derivative(self, expr: Expr, finish: Callable[[Expr], Expr] = factored) -> Expr:
        if self.along is None and not self._backwards and not self.graph.axes(expr):
            # One adjoint serves every parameter, where each would need a tangent of its own.
            self._backwards = rests_on_a_recurrence(expr, self.graph)
        return by_cases(self._joined(self._partials.of(expr)), finish)

    def _joined(self, differential: Differential) -> Expr:
        if self._backwards:
            return self._pulled_back(differential, ())
        return sp.Add(*(times(weight, self._total(port)) for port, weight in differential.items()))

    def _total(self, port: Expr) -> Expr:
        if port not in self._totals:
            limit = _LONG_ARRAY if self.graph.axes(port) else _LONG_SCALAR
            self._totals[port] = self._shortened(self._find_total(port), port, limit)
        return self._totals[port]

    def _shortened(self, expr: Expr, port: Expr, limit: int) -> Expr:
        symbol = symbol_of(port)
        if isinstance(symbol, Quantity) and node_count(expr) > limit:
            return self._name(factored(expr), f"d_{symbol.name}")
        return expr

    def _find_total(self, port: Expr) -> Expr:
        if port == self.wrt:
            return S.One if self.along is None else self.along
        if isinstance(port, nodes.Read):
            return moved(self._total(port.args[0]), port.moves, self.graph)
        if isinstance(port, Quantity):
            formula = self.graph.formula(port)
            if isinstance(formula, nodes.Root):
                total = self._of_root(formula, port)
            elif isinstance(formula, Recurrence):
                unrolled = self._unroll(port)
                parts = (self._partials.of(x.inner) for x in (unrolled.start, unrolled.step))
                total = unrolled.tangent(*map(self._joined, parts))
            else:
                total = self._joined(self._partials.of_named(port))
            return total if port.floor is None else nodes.Unfloored(port) * total
        if isinstance(port, nodes.Root):
            return self._of_root(port, port)
        members, under = port.range, self._partials.under(port)
        if self._backwards:
            return self._pulled_back(scaled(under, 1 / members.size), (members,))
        outside, inside = [], []
        for inner, weight in under.items():
            if members.axis in self.graph.axes(inner):
                inside.append(times(weight, self._total(inner)))
            else:
                outside.append(times(self._mean(weight, members), self._total(inner)))
        return sp.Add(*outside, self._mean(sp.Add(*inside), members))

    def _mean(self, body: Expr, members: Range) -> Expr:
        value, test = under_one_test(body) if self._unrolled else (body, sp.true)
        if test != sp.true and members.axis not in self.graph.axes(test):
            return gated(self._mean(value, members), test)
        return mean_of(gated(value, test), members.marker, self.graph).xreplace(self.known)

    def _of_root(self, root: nodes.Root, name: Expr) -> Expr:
        residual, unknown, slope = self._implicit(root)
        held = S.Zero if unknown == self.wrt else self._joined(self._partials.of(residual))
        return substitute(-held / slope, self.graph, {unknown: name}).xreplace(self.known)

    def _implicit(self, root: nodes.Root) -> tuple[Expr, Var, Expr]:
        """A root's equation, its unknown, and the equation's slope in that."""
        self.lemmas.add(IMPLICIT_FUNCTION)
        residual, unknown = unfold(root.args[0], self.graph, {root.args[1]}), root.args[1]
        in_unknown = Chain(self.graph, self.known, unknown, name=self._name)
        return residual, unknown, in_unknown.derivative(residual)

    def _unroll(self, name: Quantity) -> Unrolled:
        def in_state(expr: Expr, state: Expr, along: Expr | None) -> Expr:
            stops = self._partials.stops
            chain = Chain(self.graph, {}, state, along, lambda part, _: part, stops=stops)
            slope = chain.derivative(expr)
            self.lemmas |= chain.lemmas
            return slope

        if name not in self._unrolled:
            parts = self.graph, self._name, in_state, self._in_own_terms
            self._unrolled[name] = Unrolled(name, *parts)
        return self._unrolled[name]

    def _enter_adjoint(self, pending: Pending, name: Quantity) -> None:
        """All weights on a recurrence pass back through its steps, and on to what those read."""
        unrolled = self._unroll(name)
        own = {key: pending.pop(key) for key in list(pending) if symbol_of(key[0]) == name}
        free = nodes.NO_AXES.union(
            *(
                self.graph.axes(sp.Tuple(port, weight)) - {members.axis for members in sums}
                for (port, sums), weight in own.items()
            )
        )
        indices = unrolled.indices([port for port, _ in own], free)
        moves = {axis: index.position for axis, index in indices.items()}
        entry = tuple(moves.values())
        weights = (self._at_the_entry(port, x, sums, entry) for (port, sums), x in own.items())
        adjoint = unrolled.adjoint(sp.Add(*weights), indices)
        parts = (self._partials.of(x.inner) for x in (unrolled.start, unrolled.step))
        sums = tuple(index.whole for index in indices.values() if index not in free)
        self._enter(pending, scaled(self._moved(unrolled.onward(*parts), moves), adjoint), sums)

    def _pulled_back(self, differential: Differential, sums: Sums) -> Expr:
        """The derivative, in one entry of `wrt`, of what has this differential under these sums."""
        pending: Pending = {}
        self._enter(pending, differential, sums)
        terms: list[Expr] = []
        while pending:
            port, sums = key = max(pending, key=lambda key: self._rank(key[0]))
            if (name := symbol_of(port)) != self.wrt and recurrence_of(name, self.graph):
                self._enter_adjoint(pending, name)
                continue
            weight = pending.pop(key)
            if symbol_of(port) == self.wrt:
                terms += (self._at_the_entry(port, weight * w, sums, e) for e, w in self._entries)
            elif _chosen(port) and any(other == port.args[0] for other, _ in pending):
                self._enter_whole(pending, port, weight, sums)
            elif not self.graph.axes(symbol_of(port)) and not self._awaits_an_adjoint(port):
                terms.append(times(weight, self._total(port)))
            elif isinstance(port, nodes.Reduction):
                self._enter_under(pending, port, weight, sums)
            else:
                onward = self._behind(port)
                if len(onward) > 1 or any(isinstance(p, nodes.Reduction) for p in onward):
                    weight = self._shortened(weight, port, _LONG_ARRAY)
                self._enter(pending, scaled(onward, weight), sums)
        return sp.Add(*terms)

    def _awaits_an_adjoint(self, port: Expr) -> bool:
        """Then the weight on a scalar is passed on too, so that one adjoint gathers them all."""
        is_floored = getattr(port, "floor", None) is not None
        return not is_floored and rests_on_a_recurrence(port, self.graph)

    def _rank(self, port: Expr) -> tuple[int, bool]:
        return self._height(port), bool(_chosen(port))

    def _enter_whole(self, pending: Pending, port: nodes.Read, weight: Expr, sums: Sums) -> None:
        """z[y] joins the weight on all of z as a delta, which makes p - delta one residual."""
        taken = {*self.graph.axes(sp.Tuple(port, weight)), *(members.axis for members in sums)}
        moves = port.moves
        for axis, choice in _chosen(port).items():
            taken.add(new := unused(axis, taken))
            moves[axis], sums = new.position, (*sums, new.whole)
            weight *= nodes.Delta(new.position, choice)
        self._enter(pending, {nodes.Read.of(port.args[0], moves): weight}, sums)

    def _enter_under(self, pending: Pending, port: Expr, weight: Expr, sums: Sums) -> None:
        old = port.range.axis
        taken = self.graph.axes(sp.Tuple(port, weight)) | {members.axis for members in sums}
        new = unused(old, taken) if old in taken else old
        under = self._moved(self._partials.under(port), {old: new.position})
        self._enter(pending, scaled(under, weight / port.size), (*sums, port.range.on(new)))

    def _behind(self, port: Expr) -> Differential:
        """The differential of an indexed name or root."""
        if isinstance(port, nodes.Read):
            return self._moved(self._behind(port.args[0]), port.moves)
        formula = self.graph.formula(port) if isinstance(port, Quantity) else port
        if not isinstance(formula, nodes.Root):
            return self._partials.of_named(port)
        residual, unknown, slope = self._implicit(formula)
        if port not in self._held.values():
            held = Var(f"{unknown.name}_held")
            held.axes = self.graph.axes(port)
            self._held[held] = port
        values = {unknown: next(held for held, root in self._held.items() if root == port)}
        differential = self._partials.of(substitute(residual, self.graph, values))
        return scaled(differential, -1 / substitute(slope, self.graph, values))

    def _moved(self, differential: Differential, moves: Mapping[Axis, Expr]) -> Differential:
        result: Differential = {}
        for port, weight in differential.items():
            port = moved(port, moves, self.graph)  # two ports may meet, on a diagonal
            result[port] = result.get(port, S.Zero) + moved(weight, moves, self.graph)
        return result

    def _reindexed(self, port: Expr, weight: Expr, sums: Sums) -> tuple[Expr, Expr, Sums]:
        """A sum of w(t) dv(t + 1) as one of w(t - 1) dv(t). Beyond the ends, w is 0."""
        for k, members in enumerate(sums if isinstance(symbol_of(port), Var) else ()):
            axis, found = members.axis, filter(None, map(offset_of, positions_of(port)))
            by = next((by for index, by in found if index is axis), 0)
            if by != 0 and axis.position not in positions_of(port):
                weight = shifted(times(nodes.membership(members), weight), axis, -by, 0, self.graph)
                port = moved(port, {axis: axis.position - by}, self.graph)
                return self._reindexed(port, weight, (*sums[:k], axis.whole, *sums[k + 1 :]))
        return port, weight, sums

    def _enter(self, pending: Pending, differential: Differential, over: Sums) -> None:
        """Sum out what each port does not vary along, and give the other sums standard indices."""
        for port, weight, sums in (self._reindexed(*term, over) for term in differential.items()):
            axes = self.graph.axes(port)
            for unrolled in self._unrolled.values():
                weight = unrolled.released(weight)
            if self._held:
                weight = weight.xreplace(self._held).xreplace(self.known)
                if not self.graph.reach(weight).isdisjoint(self._held):  # behind a name of ours
                    weight = substitute(weight, self.graph, self._held)
            for members in reversed(sums):
                if members.axis not in axes:
                    weight = members.size * self._mean(weight, members)
            kept = {members.axis: members for members in sums if members.axis in axes}
            taken = set((self.graph.axes(weight) | axes) - kept.keys())
            renamed: dict[Axis, Axis] = {}
            for old, own in (*self._own_indices(port), *((axis, None) for axis in sorted(kept))):
                if old in kept and old not in renamed:
                    renamed[old] = unused(old, taken) if own is None or own in taken else own
                    taken.add(renamed[old])
            moves = {old: new.position for old, new in renamed.items()}
            ranges = (kept[old].on(renamed[old]) for old in sorted(kept, key=renamed.__getitem__))
            key = moved(port, moves, self.graph), tuple(ranges)
            pending[key] = pending.get(key, S.Zero) + moved(weight, moves, self.graph)

    @staticmethod
    def _own_indices(port: Expr) -> list[tuple[Axis, Axis]]:
        """Each index that a symbol is read at, with the dimension that it stands in."""
        if not isinstance(symbol := symbol_of(port), Var):
            return []
        pairs = zip(positions_of(port), symbol.dimensions, strict=True)
        return [(position.axis, own) for position, own in pairs if isinstance(position, Position)]

    @property
    def _entries(self) -> list[tuple[tuple[Expr, ...], Expr]]:
        """The entries that move, each with its share. In a symmetric matrix there are two."""
        if self.wrt.structure is None:
            return [(self._entry, S.One)]
        *stack, row, column = self._entry
        return [(self._entry, S.Half), ((*stack, column, row), S.Half)]

    def _at_the_entry(self, port: Expr, weight: Expr, sums: Sums, moving: tuple[Expr, ...]) -> Expr:
        """A delta for each dimension of `wrt`. One that meets a sum picks its single term."""
        left = {members.axis: members for members in sums}
        moves: dict[Axis, Expr] = {}
        factors, deltas = [], []
        for position, entry in zip(positions_of(port), moving, strict=True):
            if isinstance(position, Position) and position.axis in left:
                moves[position.axis] = entry
                factors.append(nodes.membership(left.pop(position.axis), entry))
            else:
                deltas.append((position, entry))
        taken = {*self.graph.axes(sp.Tuple(*moving))}
        taken |= self.graph.axes(sp.Tuple(port, weight)) - {members.axis for members in sums}
        for old, members in left.items():
            new = unused(old, taken)
            moves[old], left[old] = new.position, members.on(new)
            taken.add(new)
        factors += [nodes.Delta(moved(at, moves, self.graph), entry) for at, entry in deltas]
        term = sp.Mul(*factors, moved(weight, moves, self.graph))
        for members in left.values():
            term = members.size * self._mean(term, members)
        return term

    @memoised
    def _height(self, expr: Expr) -> int:
        """More than that of anything that `expr` is made from, so that its weight is complete."""
        if isinstance(expr, nodes.Read):
            return self._height(expr.args[0])
        if expr == self.wrt or self.wrt not in self.graph.reach(expr):
            return 0
        return 1 + max(map(self._height, self.graph.parts(expr)), default=0)


def _chosen(port: Expr) -> dict[Axis, Expr]:
    """The axes along which a port is read at a choice, or on the diagonal of its pairs."""
    if not isinstance(port, nodes.Read):
        return {}
    stay = {axis.position for axis in port.args[0].axes - port.moves.keys()}
    return {
        axis: to
        for axis, to in port.moves.items()
        if (to in stay if axis.of_samples else not isinstance(to, Position))
    }

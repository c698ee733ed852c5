"""Expectations, probabilities, divergences and entropies, under a derivation's own laws."""

import re

import sympy as sp
from sympy import Expr

from derive.audit.limits import Unreadable
from derive.audit.meaning import laws
from derive.audit.meaning.derived import matrices
from derive.audit.meaning.derived.scope import EquationScope, as_relation
from derive.audit.syntax.atoms import Row, show
from derive.audit.syntax.fences import split
from derive.audit.syntax.trees import Tree
from derive.authoring import chance as calls
from derive.authoring.distribution import Distribution
from derive.core import chance
from derive.distributions import LAWS, Law, OverAnAxis


def law(scope: EquationScope, row: Row) -> Law:
    """As N(m, v) is. The parameters of a law on an axis say which axis that is."""
    if len(row) != 2 or row[1].text != "(" or not (row[0].is_bare and row[1].is_bare):
        raise Unreadable(f"{show(row)} is no law that is known")
    name, shown = row[0].text, list(map(scope.value, split(row[1].parts[0], ",")))
    family = laws.family_of(name, len(shown))
    axes = [axis for axis in matrices.sides(shown[-1], scope.graph) if axis]
    if family and not axes[1:]:
        return laws.as_written(family, *shown)
    family = LAWS["MultivariateNormal"] if family is laws.NORMAL else LAWS.get(name)
    if not (family and issubclass(family, OverAnAxis) and len(family.ranks) == len(shown)):
        raise Unreadable(f"{show(row)} is no law that is known")
    axes = axes or sorted(scope.graph.axes(shown[-1]))[-1:]
    if len(axes) != family.ranks[-1]:
        raise Unreadable(f"the parameters of {show(row)} have the wrong shape")
    return family(*shown, *(axis.position for axis in axes))


def _statistic(
    kind: type[chance.Statistic], parts: list[Expr], scope: EquationScope
) -> Expr | None:
    """None if nothing in it is random."""
    names = scope.calculator.derivation.names.values()
    if all(getattr(var, "law", None) is None for var in names):
        raise Unreadable("the derivation has no random variable to average over")
    chain = chance.chain_of(sp.Tuple(*parts), scope.graph)
    return kind.of(parts, chain) if chain else None


def moment(scope: EquationScope, tree: Tree) -> Expr:
    under, *bodies = tree.kids
    if under.text:
        return _under_a_law(scope, tree)
    parts = list(map(scope.value, bodies))
    if tree.text == "E":
        return _statistic(chance.ExpectedValue, parts, scope) or parts[0]
    if any(matrices.sides(parts[0], scope.graph)) and tree.text == "Cov":
        parts = [parts[0], matrices.transposed(parts[-1], scope.graph)]
    return _statistic(chance.Covariance, parts, scope) or sp.S.Zero


def _under_a_law(scope: EquationScope, tree: Tree) -> Expr:
    """With z ~ N(0, 1) under it."""
    *names, written = split(tree.kids[0].source or (), r"\sim")
    if tree.text != "E" or len(names) != 1 or len(names[0]) != 1:
        raise Unreadable(f"it is not clear what {tree.tex} is taken over")
    own, name = law(scope, written), scope.parser(names[0]).whole()
    var = scope.calculator.variable(name.tex, is_whole=own.is_discrete)
    with scope.binding(name, var):
        return chance.Expectation(scope.value(tree.kids[1]), var, own)


def term(scope: EquationScope, tree: Tree) -> Expr:
    """P(...), KL(... || ...) or H[...]."""
    head, inside = re.sub(r"\\text|[{}]|\(.*", "", tree.text), tree.source
    if head == "P":
        event = as_relation(scope.condition(scope.parser(inside).test(inside)))
        indicator = sp.Piecewise((1, event), (0, True))
        return _statistic(chance.Probability, [indicator], scope) or indicator
    rows = split(inside, r"\mid")
    if len(rows) != {"KL": 2, "H": 1}.get(head):
        raise Unreadable(f"{tree.tex} is not in the notation")
    own = [Distribution(law(scope, row)) for row in rows]
    return calls.kl(*own) if head == "KL" else calls.entropy(*own)

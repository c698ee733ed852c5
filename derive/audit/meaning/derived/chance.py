"""Expectations, probabilities, divergences and entropies, under a derivation's own laws."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr

from derive.audit.limits import Unreadable
from derive.audit.meaning import laws
from derive.audit.meaning.derived import matrices
from derive.audit.meaning.derived.scope import EquationScope, as_relation
from derive.audit.meaning.derived.vocabulary import Lexicon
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
        below = under.source if tree.text == "E" else None
        return _under_a_law(scope, tree, below or (), lambda: scope.value(bodies[0]))
    parts = list(map(scope.value, bodies))
    if tree.text == "E":
        return _statistic(chance.ExpectedValue, parts, scope) or parts[0]
    return _statistic(chance.Covariance, parts, scope) or sp.S.Zero


def _under_a_law(scope: EquationScope, tree: Tree, below: Row, body: Callable[[], Expr]) -> Expr:
    """With z ~ N(0, 1) below it."""
    *names, written = split(below, r"\sim")
    if len(names) != 1 or len(names[0]) != 1:
        raise Unreadable(f"it is not clear what {tree.tex} is taken over")
    own, name = law(scope, written), scope.parser(names[0]).whole()
    if isinstance(own, OverAnAxis):
        var = calls.variate(own)
        with scope.binding(name, var):
            return chance.ExpectedValue.of([body()], ((var, own),))
    var = scope.calculator.variable(name.tex, is_whole=own.is_discrete)
    with scope.binding(name, var):
        return chance.Expectation(body(), var, own)


def term(scope: EquationScope, tree: Tree) -> Expr:
    """P(...), KL(... || ...) or H[...]."""
    head, (inside,) = tree.source[0], tree.source[1].parts

    def indicator() -> Expr:
        event = as_relation(scope.condition(scope.parser(inside).test(inside)))
        return sp.Piecewise((1, event), (0, True))

    if head.text == "P" and head.sub:
        return _under_a_law(scope, tree, head.sub, indicator)
    if head.text == "P":
        return _statistic(chance.Probability, [indicator()], scope) or indicator()
    rows = split(inside, r"\mid")
    if len(rows) != {"KL": 2, "H": 1}.get(head.text):
        raise Unreadable(f"{tree.tex} is not in the notation")
    own = [Distribution(law(scope, row)) for row in rows]
    return calls.kl(*own) if head.text == "KL" else calls.entropy(*own)


def has_a_law(vocabulary: Lexicon, left: Row) -> bool:
    """Whether it is a random number of the derivation, as in X | Y ~ N(Y, 1)."""
    match = vocabulary.whole(split(left, r"\mid")[0])
    own = getattr(match and match.entry.target, "law", None)
    return own is not None and not isinstance(own, OverAnAxis)


def stated_and_declared(scope: EquationScope, left: Row, right: Row) -> tuple[Law, Law]:
    """The law that the document gives a variable, and the derivation's."""
    symbol = scope.parser(split(left, r"\mid")[0]).whole()
    declared = scope.target(symbol).law
    parameters = [scope.at_its_indices(own, symbol) for own in declared.args]
    return law(scope, right), declared.func(*parameters)

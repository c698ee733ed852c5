"""The laws that a document may name, as the engine's own, by how they are written."""

import sympy as sp
from sympy import Expr

from derive.audit.meaning.functions import Rule
from derive.audit.syntax.trees import Tree, inverted, made, number, plain
from derive.distributions import LAWS, Law, OverAnAxis

Family = type[Law]
NORMAL, BINOMIAL = LAWS["Normal"], LAWS["Binomial"]
_OTHER_NAMES = {
    "Normal": r"\mathcal{n} \mathscr{n} n gaussian norm mvn",
    "LogNormal": "logn",
    "Laplace": "lap",
    "Uniform": r"\mathcal{u} u unif",
    "Exponential": "exp expo",
    "Gamma": r"gam ga \mathcal{g} \gamma",
    "Beta": "bet be",
    "Bernoulli": "bern ber",
    "Binomial": "binom bin",
    "Poisson": "pois poiss poi po",
}
_SPELLINGS = {
    spelling: family
    for name, family in LAWS.items()
    if not issubclass(family, OverAnAxis)
    for spelling in (name.lower(), *_OTHER_NAMES.get(name, "").split())
}


def family_of(spelling: str, count: int) -> Family | None:
    """The law of one number that has this name, and this many parameters."""
    family = _SPELLINGS.get(plain(spelling).lower())
    return family if family and len(family.ranges) == count else None


def as_written(family: Family, *shown: Expr) -> Law:
    """A normal law is written with its variance, and so is a log-normal one."""
    general = family.general()[0]
    is_squared = general.shown != general.parameters
    return family(*shown[:-1], sp.sqrt(shown[-1]) if is_squared else shown[-1])


def _rules(family: Family) -> tuple[Rule, Rule, Rule]:
    return (
        lambda x, *shown: as_written(family, *shown).density(x),
        lambda *shown: as_written(family, *shown).support[0],
        lambda *shown: as_written(family, *shown).support[1],
    )


# The density of each, and the two ends of its support, from the parameters as they are written.
FORMULAS = {family: _rules(family) for family in _SPELLINGS.values()}


def is_ambiguous(family: Family, parameters: tuple[Tree, ...]) -> bool:
    """Whether authors differ on its last parameter: a rate or a scale, a variance or its root."""
    is_a_root = parameters[-1].kind == "name" and parameters[-1].text == r"\sigma"
    return ("rate" in family.ranges and not family.is_discrete) or (family is NORMAL and is_a_root)


def otherwise(family: Family, parameters: tuple[Tree, ...]) -> tuple[Tree, ...]:
    """The usual parameters, if these are the other kind."""
    if not is_ambiguous(family, parameters):
        return parameters
    *first, last = parameters
    return *first, made("power", last, number(2)) if family is NORMAL else inverted(last)

"""The probability laws that a document may name, each by its density."""

from dataclasses import dataclass
from functools import lru_cache

from derive.audit.meaning.alone.facts import StatedLaw
from derive.audit.syntax.expressions import parsed
from derive.audit.syntax.trees import Tree, inverted, made, number, plain


@dataclass(frozen=True)
class Family:
    spellings: str
    count: int  # of its parameters, which are a and b
    density: str  # of x
    low: str
    high: str = r"\infty"
    is_discrete: bool = False
    has_a_rate: bool = False  # its last parameter is a scale for some authors


NORMAL = "normal"
_ALL = r"-\infty"
FAMILIES = {
    NORMAL: Family(
        r"\mathcal{n} \mathscr{n} n normal gaussian norm mvn",
        2,
        r"e^{-(x - a)^2 / (2 b)} / \sqrt{2 \pi b}",
        _ALL,
    ),
    "log-normal": Family(
        "lognormal logn", 2, r"e^{-(\ln(x) - a)^2 / (2 b)} / (x \sqrt{2 \pi b})", "0"
    ),
    "Laplace": Family("laplace lap", 2, r"e^{-|x - a| / b} / (2 b)", _ALL),
    "uniform": Family(r"\mathcal{u} u unif uniform", 2, "1 / (b - a)", "a", "b"),
    "exponential": Family("exp expo exponential", 1, "a e^{-a x}", "0", has_a_rate=True),
    "gamma": Family(
        r"gamma gam ga \mathcal{g} \gamma",
        2,
        r"b^a x^{a - 1} e^{-b x} / (a - 1)!",
        "0",
        has_a_rate=True,
    ),
    "beta": Family(
        "beta bet be",
        2,
        r"x^{a - 1} (1 - x)^{b - 1} \frac{(a + b - 1)!}{(a - 1)! (b - 1)!}",
        "0",
        "1",
    ),
    "Bernoulli": Family("bernoulli bern ber", 1, "a^x (1 - a)^{1 - x}", "0", "1", True),
    "binomial": Family(
        "binomial binom bin", 2, r"\binom{a}{x} b^x (1 - b)^{a - x}", "0", "a", True
    ),
    "Poisson": Family("poisson pois poiss poi po", 1, "a^x e^{-a} / x!", "0", is_discrete=True),
}


def family_of(name: Tree, count: int) -> str | None:
    spelling = plain(name.text).lower()
    found = (k for k, own in FAMILIES.items() if spelling in own.spellings.split())
    return next((k for k in found if FAMILIES[k].count == count), None)


def law_of(node: Tree, stated: dict[str, StatedLaw]) -> tuple[str, tuple[Tree, ...]] | None:
    """The family and the parameters of Beta(x; a, b), or of p(x) where x has a stated law."""
    head, variable, *rest = node.kids
    if node.text[:1] in (";", "|") and (family := family_of(head, len(rest))):
        return family, tuple(rest)
    law = stated.get(plain(variable.text)) if head.tex == "p" and node.text[:1] != "," else None
    if law and law.family and law.variable.form == variable.form:
        known = law.given | {plain(n.text) for own in law.parameters for n in own.nodes}
        if {plain(own.text) for own in rest} <= known and law.given <= {
            plain(own.text) for own in rest
        }:
            return law.family, law.parameters
    return None


def is_ambiguous(family: str, parameters: tuple[Tree, ...]) -> bool:
    """Whether authors differ on its last parameter: a rate or a scale, a variance or its root."""
    is_a_root = parameters[-1].kind == "name" and parameters[-1].text == r"\sigma"
    return FAMILIES[family].has_a_rate or (family == NORMAL and is_a_root)


def otherwise(family: str, parameters: tuple[Tree, ...]) -> tuple[Tree, ...]:
    """The usual parameters, if these are the other kind."""
    if not is_ambiguous(family, parameters):
        return parameters
    *first, last = parameters
    return *first, made("power", last, number(2)) if family == NORMAL else inverted(last)


@lru_cache(maxsize=256)
def filled(tex: str, x: Tree, parameters: tuple[Tree, ...]) -> Tree:
    """One of a family's formulas, for this variable and these parameters."""
    tree, own = parsed(tex), dict(zip("xab", (x, *parameters), strict=False))
    return tree.replaced({node: own[node.text] for node in tree.nodes if node.text in own})

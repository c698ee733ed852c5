"""A partial derivative in the tree behind a printed one."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import for_class
from derive.core import nodes
from derive.core.expressions import in_postorder
from derive.core.indices import Range
from derive.core.symbols import Auxiliary, Quantity
from derive.printing.symbols import without_bits


@dataclass(eq=False)
class Partial:
    """`symbol = chain = form`, where the chain is in the symbols of `uses`."""

    symbol: Quantity
    within: Range | None
    form: Expr = S.Zero
    chain: Expr | None = None
    uses: list["Partial"] = field(default_factory=list)
    cases: list["Partial"] = field(default_factory=list)  # the same derivative, class by class
    through: list[Quantity] = field(default_factory=list)  # the names that its variable enters
    vanishing: list["Partial"] = field(default_factory=list)  # why some paths are not in the chain
    equal_weights: list[tuple[Expr, Expr]] = field(default_factory=list)  # of two partials
    is_laid_out: bool = False  # whether it is made from forms that the author chose

    @property
    def is_closed(self) -> bool:
        """Whether its form is in the author's own symbols."""
        return not self.form.has(Auxiliary, nodes.Slope)


def in_order(partial: Partial) -> Iterator[Partial]:
    """The tree's partials, each once, and each after those that it uses."""
    return in_postorder(partial, lambda each: (*each.cases, *each.uses))


def by_partial(chain: Expr, symbols: Collection[Expr]) -> dict[Expr, Expr]:
    """The weight of each partial in a chain. What is left over has the key 1."""
    if not chain.has(*symbols):
        return {S.One: chain}
    found: dict[Expr, Expr] = {}
    if chain.is_Add:
        for key, weight in (
            pair for term in chain.args for pair in by_partial(term, symbols).items()
        ):
            found[key] = found.get(key, S.Zero) + weight
        return found
    held, others = sp.sift(sp.Mul.make_args(chain), lambda x: x.has(*symbols), binary=True)
    inner = by_partial(held[0], symbols) if others and len(held) == 1 else {sp.Mul(*held): S.One}
    return {key: sp.Mul(*others, weight) for key, weight in inner.items()}


def is_nested(form: Expr, chain: Expr) -> bool:
    """Whether `form` has sums or classes within a sum, where the chain has one symbol."""

    def depth(expr: Expr, is_inside: bool = False) -> int:
        is_sum = isinstance(expr, nodes.Reduction) and not expr.range.axis.hidden
        own = is_sum or (is_inside and isinstance(expr, nodes.Cases))
        return own + max((depth(arg, is_inside or is_sum) for arg in expr.args), default=0)

    return depth(form) > max(1, depth(chain))


def in_class(members: Range | None, expr: Expr) -> Expr:
    """`expr` for a sample of this class."""
    return for_class(without_bits(expr), members) if members and members.conditions else expr

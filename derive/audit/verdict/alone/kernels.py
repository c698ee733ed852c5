"""A reproducing kernel, which a chain shows by a k(·, x) in an inner product or a norm."""

from collections.abc import Iterable
from dataclasses import dataclass

from derive.audit.syntax.trees import Tree

REPRODUCING = "as a reproducing kernel"
_OPEN = Tree("label", r"\cdot")


@dataclass(frozen=True)
class ReproducingKernel:
    name: Tree
    space: Tree
    members: frozenset[str]  # the forms of the functions that stand in its inner products

    def as_products(self, tree: Tree) -> dict[Tree, Tree]:
        """k(x, y) is ⟨k(·, x), k(·, y)⟩, and a member's f(x) is ⟨f, k(·, x)⟩."""
        found = {}
        for node in (node for node in tree.nodes if node.kind == "call" and not node.mark):
            head, *arguments = node.kids
            points = (own for own in arguments if own.tex != _OPEN.tex)
            factors = [Tree("call", ",", (self.name, _OPEN, point)) for point in points]
            if head.form in self.members and len(arguments) == len(factors) == 1:
                factors.insert(0, Tree("name", head.text, head.kids, head.mark))
            elif not (head.form == self.name.form and node.text == "," and factors):
                continue
            product = Tree("function", "inner", (*factors, self.space), 1)
            found[node] = product if factors[1:] else factors[0]
        return found


def kernel_of(sides: Iterable[Tree]) -> ReproducingKernel | None:
    """If they have just one, in one space."""
    products = [n for side in sides for n in side.nodes if n.text in ("inner", "norm") and n.kids]
    shown = {
        (node.kids[0].form, product.kids[-1].text): (node.kids[0], product.kids[-1])
        for product in products
        for node in product.nodes
        if node.kind == "call" and node.text == "," and _OPEN.tex in (k.tex for k in node.kids)
    }
    if len(shown) != 1:
        return None
    ((name, space),) = shown.values()
    terms = (
        term.kids[0] if term.kind == "neg" else term
        for product in products
        if product.kids[-1].text == space.text
        for side in product.kids[:-1]
        for term in side.flat("add")
    )
    return ReproducingKernel(
        name, space, frozenset(term.form for term in terms if term.kind == "name")
    )

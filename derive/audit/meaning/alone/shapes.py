"""The shape of each part of a link, and which of its sizes must be equal.

Sizes are made equal only where the formula forces it, so a matrix is square only if it must be.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from derive.audit.meaning.alone.dimensions import (
    ONE,
    SCALAR,
    Dimension,
    Shape,
    compound,
    length_of,
    rank_of,
)
from derive.audit.meaning.alone.facts import (
    COUNTED,
    capital,
)
from derive.audit.meaning.alone.letters import OF_ARRAYS, OF_SQUARES, LinkLetters
from derive.audit.meaning.alone.ranks import USUAL_SCALARS, Ranks, Symbol
from derive.audit.meaning.laws import NORMAL
from derive.audit.syntax.trees import Tree, number, plain
from derive.audit.syntax.words import is_density, is_normal

_ROUNDS = 8
_LARGEST_WRITTEN = 6  # a size such as 784 is taken for a letter


class Shapes(Ranks):
    """Each of the letters' groups of trees must have one shape."""

    def __init__(self, letters: LinkLetters, with_arrays: bool) -> None:
        super().__init__(letters, with_arrays)
        is_settled = False  # only then may a length turn out to be 1
        for _ in range(_ROUNDS):
            before = dict(self.ranks)
            self._walk(is_last=is_settled)
            if self.ranks == before and (is_settled or not self._has_a_misfit):
                break
            is_settled = self.ranks == before

    def _walk(self, is_last: bool) -> None:
        self._found: dict[Tree, Shape] = {}
        self._open: list[Tree] = []
        self._extents: dict[object, Dimension] = {}
        self._ranges: dict[str, Dimension] = {}
        self._likely: list[tuple[Dimension, Dimension]] = []
        self._is_last, self._has_a_misfit, self._is_stale = is_last, False, False
        self.ranges: dict[Tree, Dimension] = {}  # of each sum with no limits, by its variable
        for group in self.letters.groups:
            self._alike(group)
        for law in (law for law in self.letters.laws.values() if law.family is NORMAL):
            spread = self.of(law.parameters[1])
            if rank_of(spread):
                self._want(law.variable, 1)
                for extent in spread:
                    extent.unite(self.of(law.variable)[0])
        for first, second in self._likely:
            if ONE not in (first.root, second.root):
                first.unite(second)
        by_letter: dict[str, Dimension] = {}
        for variable, extent in self.ranges.items():  # one letter runs over one range
            extent.unite(by_letter.setdefault(variable.text, extent))
        for node, shape in (
            () if self._is_stale else self._found.items()
        ):  # a capital may be a vector
            if node.kind == "name" and self.ranks.get(symbol := self.symbol(node)) == 2:
                if shape[1].root is ONE and plain(node.text) != "I":
                    self.ranks[symbol] = rank_of(shape)

    @cached_property
    def extents(self) -> list[Dimension]:
        """Each length once."""
        own = (extent for shape in self._found.values() for extent in shape)
        roots = dict.fromkeys(
            e.root for e in (*own, *self._extents.values(), *self.ranges.values())
        )
        return [extent for extent in roots if extent is not ONE and not extent.parts]

    def of(self, node: Tree) -> Shape:
        if node not in self._found:
            self._found[node] = SCALAR  # for a definition that leads back to itself
            self._open.append(node)
            self._found[node] = _RULES.get(node.kind, Shapes._of_a_number)(self, node)
            self._open.pop()
        return self._found[node]

    def sized(self, size: Tree) -> Dimension:
        is_large = size.kind == "number" and float(size.text) > _LARGEST_WRITTEN
        is_plain = all(
            node.kind in ("name", "number", "add", "neg", "multiply") for node in size.nodes
        )
        extent = Dimension(size if is_plain and not is_large else None, True)
        return ONE if size.tex == "1" else self._extents.setdefault(size.form, extent)

    def axis(self, symbol: Symbol, rank: int, k: int) -> Dimension:
        """Axis k of the whole array, with its written indices, so that x_i shares one with x."""
        labels = tuple(index for index in symbol[1:] if index != COUNTED)
        text, count, stacking = plain(symbol[0]), symbol.count(COUNTED), self.letters.stacking
        if count + rank == 2 and text in self.letters.stacks and (not rank or stacking is not None):
            text, k = capital(text), k ^ (stacking or 0)
        key = text, labels, count + rank, k
        return self._extents.setdefault(key, Dimension())

    def of_a_name(self, node: Tree) -> Shape:
        symbol, text = self.symbol(node), plain(node.text)
        rank = self.ranks.get(symbol, 0)
        if text in ("I", "1") and self.with_arrays and node not in self._heads:
            is_sized = len(node.kids) == 1 and node.kids[0].kind != "label"
            extent = self.sized(node.kids[0]) if is_sized else Dimension(is_firm=text == "1")
            return extent, extent if text == "I" else ONE
        counted = [kid for kid, own in zip(node.kids, symbol[1:], strict=True) if own == COUNTED]
        for k, index in enumerate(counted):
            if index.text in self._ranges:
                self._likely.append((self.axis(symbol, rank, k), self._ranges[index.text]))
        if self.is_a_block(node):
            axes = [self._extents.setdefault((text, label), Dimension()) for label in symbol[1:]]
        else:
            axes = [self.axis(symbol, rank, len(counted) + k) for k in range(rank)]
        stated = self.stated(node) if rank else None
        for k, extent in enumerate(axes):
            if stated and k < len(stated.sizes) and stated.sizes[k].kind != "none":
                extent.unite(self.sized(stated.sizes[k]))
            if extent.root is not ONE:
                extent.root.is_firm |= symbol in self._firm or ("mathbf" in node.text and not k)
                extent.root.name = extent.root.name or node.tex
        if rank == 2 and (kind := self.letters.structure(node)) and kind.is_square:
            axes[0].unite(axes[1])
        rows, columns, *_ = *axes, ONE, ONE
        return rows, columns

    def _of_a_named(self, node: Tree) -> Shape:
        """A name or a call, which is shaped like its definition."""
        head = node.kids[0] if node.kind == "call" else node
        arguments = [kid for kid in node.kids[1:] if node.kind == "call"]
        shapes = list(map(self.of, arguments))
        own = [d for d in self.facts.formulas_of(node) if d in self.letters.definitions]
        own = [d for d in own if not d.is_value]
        if head.text in (r"\sigma", r"\phi", r"\varphi") and len(shapes) == 1 and not own:
            if not self.ranks.get(self.symbol(head)):
                return shapes[0] if head.text == r"\sigma" else SCALAR
        if is_normal(node):
            self._alike(arguments[:2])
            for extent in shapes[2] if rank_of(shapes[2]) else ():
                self._want(arguments[0], 1)
                extent.unite(shapes[0][0])
        if any(argument.tex == r"\cdot" for argument in arguments):
            self.ranks.setdefault(self.symbol(head), int(self.with_arrays))
        shape = self.of_a_name(head)
        for definition in (d for d in own[:1] if d.body not in self._open):
            for pair in zip(definition.parameters, arguments, strict=False):
                self._alike(pair)
            body = self.of(definition.body)
            if rank_of(body) and self.symbol(head) not in self.ranks:
                self.ranks[self.symbol(head)] = 2 if body[1].root is not ONE else 1
                self._is_stale = True
            elif rank_of(shape) and not rank_of(body) and self.symbol(head) not in self._firm:
                if not self._want(definition.body, rank_of(shape)):
                    self.ranks[self.symbol(head)] = 0
            self._unite(shape, body)
            return body
        return shape

    def _unite(self, first: Shape, second: Shape) -> None:
        for own, theirs in (
            zip(first, second, strict=True) if rank_of(first) and rank_of(second) else ()
        ):
            own.unite(theirs)

    def _alike(self, parts: Sequence[Tree]) -> Shape:
        shapes = list(map(self.of, parts))
        arrays = [shape for shape in shapes if rank_of(shape)]
        if not arrays:
            return SCALAR
        least = min(arrays, key=rank_of)
        may_turn = any(part.has("derivative") for part in parts)  # a gradient may be a row
        for part, shape in zip(parts, shapes, strict=True):
            if rank_of(shape) > rank_of(least) and self._want_a_column(part):
                continue
            if may_turn and rank_of(shape) == 1 == rank_of(least):
                length_of(shape).unite(length_of(least))
            elif rank_of(shape):
                self._unite(shape, least)
            elif plain(part.tex).strip("-") != "0" and not self._want(part, rank_of(least)):
                self._has_a_misfit = True
                for extent in least if self._is_last else ():
                    extent.unite(ONE)
        return least

    def _want(self, node: Tree, rank: int) -> bool:
        """Makes an undecided name in it an array, and says whether there was one."""
        if found := self._promote(node, rank):
            self._found.pop(node, None)
        return found

    def _promote(self, node: Tree, rank: int) -> bool:
        if is_density(node) or is_normal(node):
            return False
        if node.kind in ("name", "call"):
            name = node.kids[0] if node.kind == "call" else node
            is_open = name.text not in self.wholes and plain(name.text) not in (
                "0",
                *USUAL_SCALARS,
            )
            if is_open and self.with_arrays and self.symbol(name) not in self.ranks:
                self.ranks[self.symbol(name)] = rank
                self._is_stale = True
                for definition in self.facts.formulas_of(node):
                    self._want(definition.body, rank)
                return True
        elif rank_of(self.of(node)):
            return False
        elif node.kind == "add":
            return any([self._want(kid, rank) for kid in node.kids])  # noqa: C419  (all must run)
        elif node.kind == "multiply" and not any(rank_of(self.of(kid)) for kid in node.kids):
            return any(self._want(kid, rank) for kid in node.kids[::-1])
        elif node.kind == "derivative":
            return self._want(variables_of(node)[0], 1)
        elif node.kind in _BODIES:
            return self._want(node.kids[_BODIES[node.kind]], rank)
        return False

    def _want_a_column(self, node: Tree) -> bool:
        """As the β of Xβ must be, beside a vector."""
        node = node.core.kids[0].core if node.core.kind == "neg" else node.core
        return (
            node.kind == "multiply"
            and node.kids[-1].kind == "name"
            and self._want(node.kids[-1], 1)
        )

    def _of_a_product(self, node: Tree) -> Shape:
        for kid in (kid for kid in node.kids[:-1] if kid.kind == "prime"):  # a row, as in x'b
            self._want(kid.kids[0], 1)
        shape = self.of(node.kids[0])
        for kid in node.kids[1:]:
            if node.text in (r"\otimes", r"\odot"):
                for own in node.kids:
                    self._want(own, 1)
            is_open = shape[1].root is not ONE and not (self._is_bold and rank_of(shape) == 2)
            if is_open and not rank_of(self.of(kid)):
                self._want(kid, 1)
            if shape[1].root.parts and kid.core.kind == "matrix":  # blocks meet blocks
                for cell in kid.core.kids:
                    self._want(cell, 1)
            other = self.of(kid)
            if not rank_of(shape) or not rank_of(other):
                shape = shape if rank_of(shape) else other
            elif node.text == r"\otimes":
                shape = compound([shape[0], other[0]], True), compound([shape[1], other[1]], True)
            elif node.text == r"\odot" or (node.text and shape[1].root is other[1].root is ONE):
                self._unite(shape, other)
                shape = shape if node.text == r"\odot" else SCALAR
            else:
                shape[1].unite(other[0])
                if shape[1].root is not ONE:
                    shape[1].root.is_firm = True
                shape = shape[0], other[1]
        return shape

    def _of_a_power(self, node: Tree) -> Shape:
        (rows, columns), exponent = map(self.of, node.kids)
        if rank_of((rows, columns)) == 2 or (self._is_last and node.kids[1].tex == "-1"):
            rows.unite(columns)
        return exponent if rank_of(exponent) else (rows, columns)

    def _of_a_function(self, node: Tree) -> Shape:
        name, arguments = node.text, [kid for kid in node.kids if kid.kind != "label"]
        for kid in arguments if name in OF_ARRAYS else ():
            self._want(kid, 2 if name in (*OF_SQUARES, "vec") else 1)
        if name == "entry":
            self._want(node.kids[0], len(node.kids) - 1)
            axes = [extent for extent in self.of(node.kids[0]) if extent.root is not ONE]
            pairs = zip(axes, node.kids[1:], strict=False)
            self._likely += [(e, self._ranges[k.text]) for e, k in pairs if k.text in self._ranges]
            return SCALAR
        rows, columns = shape = (
            self._alike(arguments) if name == "inner" else max(map(self.of, arguments), key=rank_of)
        )
        if name in OF_SQUARES or (name in ("abs", "diag") and rank_of(shape) == 2):
            rows.unite(columns)
        if name == "vec":
            return compound([columns, rows], True), ONE
        if name == "diag":
            return (rows, ONE) if rank_of(shape) == 2 else (length_of(shape), length_of(shape))
        return SCALAR if name in (*OF_ARRAYS, "abs") and name != "cholesky" else shape

    def _of_a_fold(self, node: Tree) -> Shape:
        variable, low, high, body = node.kids[:4]
        outer = dict(self._ranges)
        if high.kind == "none" and low.kind != "label":
            self._ranges[variable.text] = self.ranges[variable] = Dimension()
            self.ranges[variable].name = f"the sum over {variable.tex}"
            for other in {x for test in node.kids[4:] for x in test.free_letters} & outer.keys():
                self.ranges[variable].unite(outer[other])  # as i and j do in a sum over i ≠ j
        elif low.tex == "1" and high.is_letter and high.text not in (*self._bound, r"\infty"):
            self._ranges[variable.text] = self.sized(high)
        else:
            self._ranges.pop(variable.text, None)
        shape, self._ranges = self.of(body), outer
        return shape

    def _of_a_derivative(self, node: Tree) -> Shape:
        shapes = [own for own in map(self.of, (*variables_of(node), node.kids[0])) if rank_of(own)]
        if len(shapes) == 2:
            return length_of(shapes[0]), length_of(shapes[1])
        return shapes[0] if shapes else SCALAR

    def _of_a_moment(self, node: Tree) -> Shape:
        _, first, *rest = map(self.of, node.kids)
        last = rest[0] if rest else first
        return first if node.text == "E" else (first[0], last[0])

    def _of_a_matrix(self, node: Tree) -> Shape:
        cells, width = node.kids, node.mark
        if any(rank_of(self.of(cell)) for cell in cells) and width == 1:
            for cell in cells:
                self._want(cell, 1)
        rows, columns = [Dimension() for _ in cells[::width]], [Dimension() for _ in range(width)]
        for k, cell in enumerate(cells):
            if plain(cell.tex) != "0" or not any(rank_of(self.of(own)) for own in cells):
                rows[k // width].unite(self.of(cell)[0])
                columns[k % width].unite(self.of(cell)[1])
        return _stacked(self, rows), _stacked(self, columns)

    def _of_a_number(self, node: Tree) -> Shape:
        for kid in node.kids:
            self.of(kid)
        return self.of(node.kids[_BODIES[node.kind]]) if node.kind in _BODIES else SCALAR

    def _of_a_transposition(self, node: Tree) -> Shape:
        if node.kind == "transpose":
            self._want(node.kids[0], 1)
        return self.of(node.kids[0])[::-1]


def variables_of(derivative: Tree) -> list[Tree]:
    """With none written, ∇f(x) is in the first argument."""
    body, *variables = derivative.kids
    is_bare = variables[0].kind == "none" and body.kind == "call"
    return [body.kids[1]] * len(variables) if is_bare else variables


def _stacked(shapes: Shapes, parts: list[Dimension]) -> Dimension:
    if all(part.root is ONE for part in parts):
        return shapes.sized(number(len(parts)))
    return compound(parts, False)


# The part that gives each kind of node its shape.
_BODIES = {"group": 0, "neg": 0, "either": 0, "divide": 0, "at": 0, "cases": 0, "moment": 1}
_BODIES |= {"limit": 2, "sum": 3, "integral": 3}
_RULES: dict[str, Callable[[Shapes, Tree], Shape]] = {
    "name": Shapes._of_a_named,
    "call": Shapes._of_a_named,
    "add": lambda shapes, node: shapes._alike(node.kids),
    "multiply": Shapes._of_a_product,
    "power": Shapes._of_a_power,
    "transpose": Shapes._of_a_transposition,
    "prime": Shapes._of_a_transposition,
    "function": Shapes._of_a_function,
    "sum": Shapes._of_a_fold,
    "product": Shapes._of_a_fold,
    "derivative": Shapes._of_a_derivative,
    "moment": Shapes._of_a_moment,
    "matrix": Shapes._of_a_matrix,
}

"""Which names are vectors and matrices, and which of their sizes must be equal.

Sizes are made equal only where the formula forces it, so a matrix is square only if it must be.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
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
    Facts,
    NamedFormula,
    StatedLaw,
    StatedShape,
    capital,
    symbol_of,
    wholes_of,
)
from derive.audit.meaning.laws import NORMAL
from derive.audit.syntax.trees import Tree, number, plain
from derive.audit.syntax.words import is_density, is_normal

Symbol = tuple[str, ...]
_CAPITAL = re.compile(r"(?:\\(?:hat|tilde|bar)\{)?(?:[A-Z]|\\[A-Z][a-z]+)\}?'*(?:\^.*)?")
_USUAL_SCALARS = {"e", "n", "N", "c", r"\hat{\sigma}", "const"}
_USUAL_SCALARS |= {r"\lambda", r"\sigma", r"\tau", r"\eta", r"\pi", r"\psi", r"\gamma", r"\rho"}
_OF_SQUARES = ("tr", "det", "logdet", "cholesky")
_OF_ARRAYS = ("norm", "inner", "vec", "diag", "logsumexp", *_OF_SQUARES)
_ROUNDS = 8
_LARGEST_WRITTEN = 6  # a size such as 784 is taken for a letter


def symbols_in(nodes: Sequence[Tree]) -> list[Tree]:
    """The names, but for those that are only an index of another."""
    indices = {index for node in nodes if node.kind == "name" for index in node.kids}
    return [node for node in nodes if node.kind == "name" and node not in indices]


def shows_arrays(node: Tree) -> bool:
    if node.kind == "name":
        return "mathbf" in node.text
    is_of_one = node.kind == "function" and node.text in _OF_ARRAYS
    return is_of_one or node.kind in ("transpose", "matrix") or node.text in (r"\otimes", r"\odot")


def may_be_a_matrix(node: Tree) -> bool:
    """A capital under a prime, between bars or beside an I, or an I in a covariance."""
    if is_normal(node) or is_normal(node, 2):
        return any(part.text == "I" for part in node.kids[-1].nodes)
    is_beside = node.kind == "add" and any(term.tex.endswith("I") for term in node.kids)
    return (node.kind == "prime" or node.text == "abs" or is_beside) and any(
        part.kind == "name" and part.text != "I" and _CAPITAL.fullmatch(part.text)
        for part in node.nodes
    )


class Shapes:
    """`groups` are trees that must have one shape. `stated` finds what the text says of a name."""

    def __init__(
        self,
        groups: Sequence[Sequence[Tree]],
        facts: Facts,
        definitions: Collection[NamedFormula],
        laws: Collection[StatedLaw],
        wholes: Collection[str],
        stated: Callable[[Tree], StatedShape | None],
        is_square: Callable[[Tree], bool],
        with_arrays: bool,
        is_afresh: bool,
    ) -> None:
        self.facts, self.definitions, self.wholes = facts, definitions, wholes
        self.stated, self.is_square, self.with_arrays = stated, is_square, with_arrays
        nodes = [node for group in groups for tree in group for node in tree.nodes]
        self._heads = {node.kids[0] for node in nodes if node.kind == "call"}
        names = symbols_in(nodes)
        self._symbols: dict[Tree, Symbol] = {}
        self._bound = {letter for node in nodes for letter in node.variables}
        self._counted = {(n.text, len(n.kids)) for n in names if COUNTED in self._indices(n)}
        self._written = {self.symbol(name) for name in names}
        self._is_bold = any("mathbf" in name.text for name in names)
        self.ranks: dict[Symbol, int] = {}
        self._firm: set[Symbol] = set()
        if with_arrays:
            self._guess(nodes, names)
        if with_arrays and is_afresh:
            self._guess_again(names)
        is_settled = False  # only then may a length turn out to be 1
        for _ in range(_ROUNDS):
            before = dict(self.ranks)
            self._walk(groups, laws, is_last=is_settled)
            if self.ranks == before and (is_settled or not self._has_a_misfit):
                break
            is_settled = self.ranks == before

    def _indices(self, name: Tree) -> Symbol:
        """The n and m of a matrix K_nm name a block, unless a sum runs over them."""
        is_block = len(name.kids) == 2 and re.search("[A-Z]", name.text)
        counters = [x for x in self.wholes if not is_block or x in self._bound or x in "ijkl"]
        return symbol_of(name, counters)[1:]

    def symbol(self, name: Tree) -> Symbol:
        if name not in self._symbols:
            indices = self._indices(name)
            if (name.text, len(name.kids)) in self._counted:
                indices = tuple(COUNTED if index.isdigit() else index for index in indices)
            self._symbols[name] = name.text + "()" * (name in self._heads), *indices
        return self._symbols[name]

    def _guess(self, nodes: list[Tree], names: list[Tree]) -> None:
        """What the text states, then bold face, then capitals."""
        below = (n.kids[1] for n in nodes if n.kind in ("divide", "power"))
        numbers = {own.core.text for node in below for own in node.flat("multiply")}
        for name in names:
            symbol, text = self.symbol(name), plain(name.text)
            is_entry = symbol[1:] == (COUNTED, COUNTED) or (
                "mathbf" not in name.text and [k.kind for k in name.kids] == ["number"] * 2
            )
            if name.text in self.wholes:
                continue
            if stated := self.stated(name):
                self.ranks[symbol] = min(len(stated.sizes), 2)
                self._firm.add(symbol)
            elif "mathbf" in name.text and text != "0":
                is_matrix = bool(_CAPITAL.fullmatch(text))
                self.ranks[symbol] = (1 + is_matrix) * (not (is_entry and is_matrix))
                self._firm |= set() if is_matrix else {symbol}
            elif _CAPITAL.fullmatch(text) and not is_entry and name not in self._heads:
                if text not in numbers | _USUAL_SCALARS:
                    self.ranks[symbol] = 2

    def _guess_again(self, names: list[Tree]) -> None:
        """A bold name may be a block or a component, and beside it a plain capital a number."""
        for name in (name for name in names if not self.stated(name)):
            symbol, is_bold = self.symbol(name), "mathbf" in name.text
            wholes = ((self.symbol(own), len(name.kids) - len(own.kids)) for own in wholes_of(name))
            has_a_plain_twin = is_bold and (plain(name.text), *symbol[1:]) in self._written
            if any(self.ranks.get(own) == count for own, count in wholes) or (
                has_a_plain_twin and COUNTED in symbol
            ):
                self.ranks[symbol] = 0
            elif is_bold and _CAPITAL.fullmatch(plain(name.text)):
                self.ranks[symbol] = 2
            elif self._is_bold and not is_bold:
                self.ranks.pop(symbol, None)

    def _walk(
        self, groups: Sequence[Sequence[Tree]], laws: Collection[StatedLaw], is_last: bool
    ) -> None:
        self._found: dict[Tree, Shape] = {}
        self._open: list[Tree] = []
        self._extents: dict[object, Dimension] = {}
        self._ranges: dict[str, Dimension] = {}
        self._likely: list[tuple[Dimension, Dimension]] = []
        self._is_last, self._has_a_misfit, self._is_stale = is_last, False, False
        self.ranges: dict[Tree, Dimension] = {}  # of each sum with no limits, by its variable
        for group in groups:
            self._alike(group)
        for law in (law for law in laws if law.family is NORMAL):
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
        count = symbol.count(COUNTED)
        text = capital(plain(symbol[0])) if (count, rank) == (2, 0) else plain(symbol[0])
        key = text, labels, count + rank, k
        return self._extents.setdefault(key, Dimension())

    def is_a_block(self, name: Tree) -> bool:
        """As K_uu is, and K_uf beside K_fu."""
        text, *labels = symbol = self.symbol(name)
        is_paired = (
            len(labels) == 2 and COUNTED not in labels and (text, *labels[::-1]) in self._written
        )
        return is_paired and self.ranks.get(symbol) == 2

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
        if rank == 2 and self.is_square(node):
            axes[0].unite(axes[1])
        rows, columns, *_ = *axes, ONE, ONE
        return rows, columns

    def _of_a_named(self, node: Tree) -> Shape:
        """A name or a call, which is shaped like its definition."""
        head = node.kids[0] if node.kind == "call" else node
        arguments = [kid for kid in node.kids[1:] if node.kind == "call"]
        shapes = list(map(self.of, arguments))
        own = [d for d in self.facts.formulas_of(node) if d in self.definitions and not d.is_value]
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
                *_USUAL_SCALARS,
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
        for kid in arguments if name in _OF_ARRAYS else ():
            self._want(kid, 2 if name in (*_OF_SQUARES, "vec") else 1)
        if name == "entry":
            self._want(node.kids[0], len(node.kids) - 1)
            axes = [extent for extent in self.of(node.kids[0]) if extent.root is not ONE]
            pairs = zip(axes, node.kids[1:], strict=False)
            self._likely += [(e, self._ranges[k.text]) for e, k in pairs if k.text in self._ranges]
            return SCALAR
        rows, columns = shape = (
            self._alike(arguments) if name == "inner" else max(map(self.of, arguments), key=rank_of)
        )
        if name in _OF_SQUARES or (name in ("abs", "diag") and rank_of(shape) == 2):
            rows.unite(columns)
        if name == "vec":
            return compound([columns, rows], True), ONE
        if name == "diag":
            return (rows, ONE) if rank_of(shape) == 2 else (length_of(shape), length_of(shape))
        return SCALAR if name in (*_OF_ARRAYS, "abs") and name != "cholesky" else shape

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

"""Parses what binds a variable: sums, products, integrals, limits and derivatives."""

from dataclasses import replace

from derive.audit.limits import NoIdentity, Unreadable
from derive.audit.source import signs
from derive.audit.syntax.atoms import Atom, Row, show
from derive.audit.syntax.cursor import Cursor
from derive.audit.syntax.fences import split
from derive.audit.syntax.trees import NONE, Node, free_letters, made, number
from derive.audit.syntax.words import Style

SIGNS = (r"\sum", r"\prod", r"\int", r"\lim", r"\partial", r"\nabla")
_DS = ("d", r"\partial")
_HIGHEST_ORDER = 4


def operator(parser: Cursor) -> Node | None:
    atom = parser.row[parser.at]
    is_big = atom.text in (r"\Sigma", r"\Pi") and any(a.is_sign("=") for a in atom.sub or ())
    if atom.is_sign(r"\sum", r"\prod") or is_big:
        return _sum(parser, parser.take())
    if atom.is_sign(r"\int"):
        return _integral(parser, parser.take())
    if atom.is_sign(r"\lim"):
        return _limit(parser, parser.take())
    if atom.is_sign(r"\nabla") or (atom.is_sign(r"\partial") and atom.sub):
        parser.take()
        if atom.sup is not None and show(atom.sup) != "2":
            raise Unreadable(f"{show((atom,))} is not known")
        variables = [_variable(parser, atom.sub) if atom.sub else NONE] * (1 + bool(atom.sup))
        return Node("derivative", atom.text, (_operand(parser), *variables))
    if atom.is_sign(r"\partial"):
        parser.take()
        return made("multiply", Node("name", r"\partial"), parser.factor())
    if atom.kind == "frac" and all(part and part[0].text in _DS for part in atom.parts):
        if len(atom.parts[1]) > 1 and atom.parts[1][0].is_bare:
            return _derivative(parser, parser.take())
    return None


def with_stray_terms(terms: list[Node], style: Style) -> list[Node]:
    """A later term that uses a sum's index belongs to the sum, brackets or not."""
    for k, term in enumerate(terms[:-1]):
        if (extended := _extended(term, terms[k + 1], style)) is not None:
            return with_stray_terms([*terms[:k], extended, *terms[k + 2 :]], style)
    return terms


def _extended(term: Node, stray: Node, style: Style) -> Node | None:
    if term.kind in ("neg", "multiply"):
        last = _extended(term.kids[-1], stray, style)
        return last and term.with_kid(len(term.kids) - 1, last)
    if term.kind != "sum":
        return None
    if term.kids[0].text in free_letters(stray):
        takes = not style.flipped("a sum as ending at the next sign")
    else:
        takes = style.flipped("a sum as going on past the next sign")
    inner = _extended(term.kids[3], stray, style) if takes else None
    return term.with_kid(3, inner or made("add", term.kids[3], stray)) if takes else None


def _variable(parser: Cursor, row: Row) -> Node:
    node = parser.parse(row).core
    if node.kind == "power" and node.kids[0].is_letter and node.kids[1].text == "1":
        return Node("name", node.kids[0].text, node.kids[1:], 1)  # nobody writes a first power
    inner = node.kids[0].core if node.kind in ("power", "transpose") else node
    if inner.kind not in ("name", "call") or (node.kind == "power" and node.kids[1].text != "2"):
        raise Unreadable(f"{show(row)} is not a variable")
    return node


def _sum(parser: Cursor, atom: Atom) -> Node:
    kind = "sum" if atom.text in (r"\sum", r"\Sigma") else "product"
    body = parser.signed()
    outside: list[Node] = []
    ranges, tests = _ranges(parser, atom, body)
    factors = list(body.flat("multiply")) if kind == "product" and body.kind == "multiply" else []
    using = [k for k, factor in enumerate(factors) if ranges[0][0].text in free_letters(factor)]
    end = using[-1] + 1 if using else len(factors)
    if factors[end:] and parser.style.flipped("a product as ending at its last index"):
        body, outside = made("multiply", *factors[:end]), factors[end:]
    for variable, low, high in reversed(ranges):
        body, tests = made(kind, variable, low, high, body, *tests), []
    return made("multiply", body, *outside)


def _ranges(
    parser: Cursor, atom: Atom, body: Node
) -> tuple[list[tuple[Node, Node, Node]], list[Node]]:
    high = parser.parse(atom.sup) if atom.sup else NONE
    if not atom.sub or (atom.sub[0].kind == "number" and len(atom.sub) == 1):
        indices = {k.text for n in body.nodes if n.kind == "name" for k in n.kids if k.is_letter}
        letters = sorted(indices & set("ijknt") & free_letters(body))
        if len(letters) != 1:
            raise Unreadable(f"{atom.text} does not say what it runs over")
        low = parser.parse(atom.sub) if atom.sub else NONE
        return [(Node("name", letters[0]), low, high)], []
    ranges: list[tuple[Node, Node, Node]] = []
    tests = []
    for piece in split(atom.sub, ",", ":", ";", r"\mid"):
        piece = piece[1:] if piece[1:] and piece[0].text.strip() in ("all", r"\forall") else piece
        known = {variable.text for variable, _, _ in ranges}
        relations = [a.text for a in piece if a.is_sign(*signs.RELATIONS)]
        parts = split(piece, *signs.RELATIONS)
        first = parser.parse(parts[0])
        if relations == [r"\le", r"\le"]:
            ranges.append((parser.parse(parts[1]), first, parser.parse(parts[2])))
        elif first.kind != "name" or first.text in known or (ranges and first.kids):
            tests.append(parser.test(piece))
        elif not relations:
            ranges.append((first, NONE, high))
        elif relations == [r"\in"]:
            ranges.append((first, Node("label", show(parts[1])), NONE))
        elif relations == ["="]:
            low = parser.parse(parts[1])
            ranges = [(v, low if a is NONE else a, b) for v, a, b in ranges] + [(first, low, high)]
        elif relations == [r"\ge"] and parts[1][0].kind == "number":
            ranges.append((first, parser.parse(parts[1]), Node("name", r"\infty")))
        else:
            ranges.append((first, NONE, high))
            tests.append(parser.test(piece))
    if not ranges or not all(variable.kind == "name" for variable, _, _ in ranges):
        raise Unreadable(f"the range {show(atom.sub)} is not known")
    return ranges, tests


def is_differential(row: Row, k: int) -> bool:
    return row[k].text == "d" and row[k].is_bare and k + 1 < len(row) and row[k + 1].kind == "name"


def _integral(parser: Cursor, atom: Atom) -> Node:
    row, depth = parser.row, 0
    for k in range(parser.at, len(row)):
        depth += row[k].is_sign(r"\int")
        above = row[k].parts[0] if row[k].kind == "frac" and not depth else ()
        if (
            len(above) > 1
            and is_differential(above, len(above) - 2)
            and row[k].parts[1][0].text != "d"
        ):
            rest = replace(row[k], parts=(above[:-2] or (Atom("number", "1"),), row[k].parts[1]))
            inside, variable, end = (*row[parser.at : k], rest), above[-1], k + 1
            break
        if is_differential(row, k) and (depth := depth - 1) < 0:
            inside, variable, end = row[parser.at : k], row[k + 1], k + 2
            break
    else:
        raise Unreadable(r"\int has no differential")
    parser.at = end
    inside = inside[:-1] if inside and inside[-1].is_sign(r"\cdot") else inside
    if inside:
        body = parser.parse(inside)
    else:
        body = parser.signed() if parser.starts_a_factor() else number(1)
    if atom.sub and atom.sup:
        low, high = parser.parse(split(atom.sub, "=")[-1]), parser.parse(split(atom.sup, "=")[-1])
    elif atom.sub and show(atom.sub) == r"\mathbb{R}":
        low, high = made("neg", Node("name", r"\infty")), Node("name", r"\infty")
    else:
        low, high = Node("label", show(atom.sub)) if atom.sub else NONE, NONE
    name = parser.parse((variable,))
    if name.kind != "name" or (parser.next and parser.next.text == "(" and inside):
        raise Unreadable(f"d{show((variable,))} is not the differential of a variable")
    return made("integral", name, low, high, body)


def _limit(parser: Cursor, atom: Atom) -> Node:
    parts = split(atom.sub or (), r"\to")
    if len(parts) != 2 or not parts[1]:
        raise Unreadable(r"\lim does not say what tends to what")
    *target, last = parts[1]
    side = show(last.sup or ()) if show(last.sup or ()) in ("+", "-") else ""
    if last.is_sign("+", "-") and target:
        side = last.text
    else:
        target.append(replace(last, sup=None) if side else last)
    variable = parser.parse(parts[0])
    if variable.kind == "multiply" and variable.kids[0].text == r"\Delta":
        raise Unreadable(f"{variable.tex} is not one variable")
    if variable.kind != "name":
        raise Unreadable(f"{variable.tex} is not a variable")
    start = parser.at
    body = parser.signed()
    while parser.is_at("+", "-"):
        start = parser.at
        if variable.text not in free_letters(more := parser.signed()):
            parser.at = start
            break
        body = made("add", body, more)
    return Node("limit", side, (variable, parser.parse(tuple(target)), body))


def _operand(parser: Cursor) -> Node:
    start = parser.at
    if parser.is_at("-"):
        return parser.signed()
    first = parser.factor()
    if parser.starts_a_factor() or parser.is_at(r"\cdot", "/"):
        is_closed = first.kind == "group"
        if is_closed == parser.style.flipped("the reach of a derivative the other way"):
            parser.at = start
            return parser.signed()
    return first


def _derivative(parser: Cursor, atom: Atom) -> Node:
    above, below = atom.parts
    order = show(above[0].sup or ()) or "1"
    if not order.isdigit() or int(order) > _HIGHEST_ORDER:
        raise Unreadable(f"a derivative of order {order} is not evaluated")
    cuts = [k for k, a in enumerate(below) if a.text == below[0].text and a.sub is None]
    variables: list[Node] = []
    for start, end in zip(cuts, [*cuts[1:], len(below)], strict=True):
        variable = _variable(parser, below[start + 1 : end])
        times = variable.kids[1].text if variable.kind == "power" else ""
        variables += [variable.kids[0].core] * 2 if times and order != "1" else [variable]
    if len(variables) != int(order):
        raise Unreadable("the orders above and below a derivative's bar differ")
    body = parser.parse(above[1:]) if above[1:] else _operand(parser)
    node = Node("derivative", below[0].text, (body, *variables))
    fence = parser.next
    if body.kind == "name" and above[1:] and fence and fence.text == "(" and fence.is_bare:
        inside = fence.parts[0]
        is_point = not any(a.is_sign("+", "-") for a in inside[1:])
        if is_point != parser.style.flipped("the bracket after a derivative the other way"):
            points = [parser.parse(piece) for piece in split(parser.take().parts[0], ",")]
            if all(point.kind == "name" for point in points) and variables[0].form in {
                p.form for p in points
            }:
                return node.with_kid(0, Node("call", "," * (len(points) - 1), (body, *points)))
            if len(points) > 1 or len({variable.form for variable in variables}) > 1:
                raise Unreadable("a partial derivative is taken at a point")
            return Node("call", "", (body, *points), len(variables))
    return made("power", node, parser.parse(atom.sup)) if atom.sup else node


def slashed(above: Node, below: list[Node]) -> Node | None:
    """dy/dx, which was read as a quotient of products."""
    top, bottom = list(above.flat("multiply")), [p for node in below for p in node.flat("multiply")]
    if len(top) < 2 or len(bottom) < 2 or top[0].text not in _DS or bottom[0].text != top[0].text:
        return None
    if bottom[1].kind != "name":
        raise NoIdentity("it is a quotient of differentials")
    node = Node("derivative", top[0].text, (made("multiply", *top[1:]), bottom[1]))
    return made("multiply", node, *bottom[2:])


def evaluated(body: Node, bar: Atom, parser: Cursor) -> Node:
    """F|_{x=a}, or [F]_a^b."""
    *named, lower = split(bar.sub or (), "=")
    if len(named) > 1 or not (named or bar.sup):
        raise Unreadable(f"the index {show(bar.sub or ())} is on a bracket")
    variable = _variable(parser, named[0]) if named else NONE
    if not bar.sup:
        return made("at", body, variable, parser.parse(lower), NONE)
    return made("at", body, variable, parser.parse(split(bar.sup, "=")[-1]), parser.parse(lower))

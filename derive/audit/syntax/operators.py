"""Parses what binds a variable: sums, products, integrals, limits and derivatives."""

import re
from dataclasses import replace

from derive.audit.limits import NoIdentity, Unmodelled
from derive.audit.source import signs
from derive.audit.syntax import scripts, words
from derive.audit.syntax.atoms import Glyph, Row, show
from derive.audit.syntax.cursor import Cursor
from derive.audit.syntax.fences import split
from derive.audit.syntax.trees import NONE, Tree, letter, letters_in, made, number, plain
from derive.audit.syntax.words import Style

SIGNS = (r"\sum", r"\prod", r"\int", r"\lim", r"\partial", r"\nabla", r"\limsup", r"\liminf", r"\#")
_DS = ("d", r"\partial")
_NAMES = ("name", "symbol")
_UNMODELLED = re.compile(r"\\(?:limsup|liminf|#|nabla\\cdot|(?:sum|prod|int)\\dots)")
_HIGHEST_ORDER = 4


def starts(atom: Glyph) -> bool:
    """Whether it may apply to what follows it."""
    if atom.kind == "frac":
        above, below = atom.parts
        has_ds = bool(above and below[1:]) and above[0].text in _DS and below[0].text in _DS
        return has_ds and below[0].is_bare and not below[1].is_sign(*signs.OPERATORS)
    is_big = atom.text in (r"\Sigma", r"\Pi") and any(a.is_sign("=") for a in atom.sub or ())
    is_an_optimum = atom.kind == "word" and atom.text in (*words.OPTIMA, "arg")
    return is_big or is_an_optimum or atom.is_sign(*SIGNS)


def operator(parser: Cursor) -> Tree | None:
    if not starts(atom := parser.row[parser.at]):
        return None
    ahead = "".join(own.text for own in parser.row[parser.at : parser.at + 2])
    if _UNMODELLED.match(ahead):
        raise Unmodelled(f"{show(parser.row[parser.at : parser.at + 2])} is not evaluated")
    if atom.text in (r"\sum", r"\prod", r"\Sigma", r"\Pi"):
        return _sum(parser, parser.take())
    if atom.is_sign(r"\int"):
        return _integral(parser, parser.take())
    if atom.is_sign(r"\lim"):
        return _limit(parser, parser.take())
    if atom.kind == "word":
        return _optimum(parser)
    if atom.is_sign(r"\nabla") or (atom.is_sign(r"\partial") and atom.sub):
        order = _order(parser.take())
        variable = parser.parse(atom.sub) if atom.sub else NONE
        variable = (
            variable if variable.kind in ("none", "number") else _variable(parser, atom.sub or ())
        )
        body = _operand(parser, words.GRADIENT)
        return _laid_out(
            Tree("derivative", atom.text, (body, *[variable] * order), 1), parser.style
        )
    if atom.is_sign(r"\partial"):
        parser.take()
        return made("multiply", letter(r"\partial"), parser.factor())
    return _derivative(parser, parser.take())


def with_stray_terms(terms: list[Tree], style: Style) -> list[Tree]:
    """A sum goes on to the last term that uses its index, brackets or not."""
    for k, term in enumerate(terms[:-1]):
        if (extended := _extended(term, terms[k + 1 :], style)) is not None:
            return with_stray_terms([*terms[:k], extended, *terms[k + 2 :]], style)
    return terms


def _extended(term: Tree, later: list[Tree], style: Style) -> Tree | None:
    if term.kind in ("neg", "multiply"):
        last = _extended(term.kids[-1], later, style)
        return last and term.with_kid(len(term.kids) - 1, last)
    if term.kind != "sum":
        return None
    if any(term.variables & stray.free_letters for stray in later):
        takes = not style.flipped(words.SHORT_SUM)
    else:
        takes = style.flipped("a sum as going on past the next sign")
    inner = _extended(term.kids[3], later, style) if takes else None
    return term.with_kid(3, inner or made("add", term.kids[3], later[0])) if takes else None


def _variable(parser: Cursor, row: Row) -> Tree:
    node = parser.parse(row).core
    if node.kind == "power" and node.kids[0].is_letter and node.kids[1].text == "1":
        return Tree("name", node.kids[0].text, node.kids[1:], 1)  # nobody writes a first power
    if node.text == "entry" and node.kids[0].is_letter:  # [x]_j is x_j
        return Tree("name", plain(node.kids[0].text), node.kids[1:])
    is_a_log = node.kind == "function" and node.text in ("ln", "log") and len(node.kids) == 1
    inner = node.kids[0].core if node.kind in ("power", "transpose") or is_a_log else node
    if inner.kind not in (*_NAMES, "call") or (node.kind == "power" and node.kids[1].text != "2"):
        raise Unmodelled(f"{show(row)} is not a variable")
    return node


def _sum(parser: Cursor, atom: Glyph) -> Tree:
    kind = "sum" if atom.text in (r"\sum", r"\Sigma") else "product"
    body = parser.signed()
    outside: list[Tree] = []
    ranges, tests = _ranges(parser, atom, body)
    if len(ranges) == 1 and tests and tests[0].text in (r"\ne", "<", r"\le", ">"):
        # In a sum over i ≠ j, j runs too, unless the statement uses it elsewhere.
        other = tests[0].kids[1]
        if other.is_letter and other.text in parser.style.paired and ranges[0][1] is NONE:
            ranges.append((other, NONE, ranges[0][2]))
    factors = list(body.flat("multiply")) if kind == "product" and body.kind == "multiply" else []
    using = [k for k, factor in enumerate(factors) if ranges[0][0].text in factor.free_letters]
    end = using[-1] + 1 if using else len(factors)
    if factors[end:] and parser.style.flipped("a product as ending at its last index"):
        body, outside = made("multiply", *factors[:end]), factors[end:]
    for variable, low, high in reversed(ranges):
        body, tests = made(kind, variable, low, high, body, *tests), []
    return made("multiply", body, *outside)


def _ranges(
    parser: Cursor, atom: Glyph, body: Tree
) -> tuple[list[tuple[Tree, Tree, Tree]], list[Tree]]:
    high, *others = map(parser.parse, split(atom.sup, ",")) if atom.sup else [NONE]
    if not atom.sub or (atom.sub[0].kind == "number" and len(atom.sub) == 1):
        indices = {k.text for n in body.nodes if n.kind == "name" for k in n.kids if k.is_letter}
        letters = sorted(indices & set("ijknt") & body.free_letters)
        if len(letters) != 1 or others:
            raise Unmodelled(f"{atom.text} does not say what it runs over")
        low = parser.parse(atom.sub) if atom.sub else NONE
        return [(Tree("name", letters[0]), low, high)], []
    ranges: list[tuple[Tree, Tree, Tree]] = []
    tests = []
    for piece in filter(None, split(atom.sub, ",", ":", ";", r"\mid")):
        piece = piece[1:] if piece[1:] and piece[0].text.strip() in ("all", r"\forall") else piece
        known = {variable.tex for variable, _, _ in ranges}
        relations = [a.text for a in piece if a.is_relation]
        parts = split(piece, *signs.RELATIONS)
        first = parser.member(parts[0])
        if len(relations) > 1 and set(relations) <= {r"\le", "<"}:  # as in 1 ≤ i < j ≤ n
            low, *variables, top = map(parser.parse, parts)
            if known.isdisjoint(part.tex for part in (low, *variables, top)):  # not l: a < l ≤ b
                ranges += [(variable, low, top) for variable in variables]
            tests.append(parser.test(piece))
        elif not relations and tests and tests[-1].text == r"\ne":  # as in k ≠ i, j
            tests.append(tests[-1].with_kid(1, first))
        elif first.tex in known or first.kind not in (*_NAMES, "tuple"):
            tests.append(parser.test(piece))
        elif relations in ([r"\in"], [r"\sim"]):
            among, last = scripts.label(parts[1]), NONE
            if re.fullmatch(r"\[\w\]|\\\{1,(?:2,)?\\dots,\w\\\}", among.text):  # 1 to n
                among, last = number(1), parser.parse(parts[1][0].parts[0][-1:])
            elif among.text == r"\{0,1\}":
                among, last = number(0), number(1)
            listed = [variable for variable, low, _ in ranges if low is NONE]
            ranges = [own for own in ranges if own[1] is not NONE]
            if any("mathbf" in variable.text for variable in listed):  # as in x, y ∈ D
                first, listed = Tree("tuple", "(", (*listed, first)), []
            ranges += [(variable, among, last) for variable in (*listed, first)]
        elif first.kids and relations and (ranges or high is NONE):  # as in y_j = 1
            ranges = ranges or [(first.kids[-1], NONE, high)]
            tests.append(parser.test(piece))
        elif not relations:
            ranges.append((first, NONE, high))
        elif relations == ["="]:
            low = parser.parse(parts[1])
            ranges = [(v, low if a is NONE else a, b) for v, a, b in ranges] + [(first, low, high)]
        elif relations == [r"\ge"] and parts[1] and parts[1][0].kind == "number":
            ranges.append((first, parser.parse(parts[1]), letter(r"\infty")))
        else:
            ranges.append((first, NONE, high))
            tests.append(parser.test(piece))
    if not ranges or not all(variable.kind in (*_NAMES, "tuple") for variable, _, _ in ranges):
        raise Unmodelled(f"the range {show(atom.sub)} is not known")
    if others:  # as in a sum over i, j = 1 to m, n
        if len(others) + 1 != len(ranges):
            raise Unmodelled(f"the limits {show(atom.sup or ())} do not match the variables")
        ranges[1:] = [(*own[:2], end) for own, end in zip(ranges[1:], others, strict=True)]
    return ranges, tests


def _optimum(parser: Cursor) -> Tree | None:
    """None for the max of a list, which is a function."""
    atoms = parser.row[parser.at : parser.at + 1 + (parser.row[parser.at].text == "arg")]
    name = "".join(atom.text for atom in atoms)
    below = next((atom.sub for atom in atoms if atom.sub), None)
    if below is None and name in ("max", "min"):
        return None
    if below is None or name not in words.OPTIMA:
        raise NoIdentity("it is about an optimum")
    parser.at += len(atoms)
    first, *among = split(below, *signs.RELATIONS, ":", r"\mid")
    rest = below[len(first) :]
    if len(split(below, *signs.ORDERS)) == len(among) + 1 == 3:  # as in 0 ≤ s ≤ t
        first, rest = among[0], (Glyph("sign", ":"), *below)
    variables = [parser.member(row) for row in split(first, ",")]
    if not all(variable.kind == "name" for variable in variables):
        raise NoIdentity("it is about an optimum")
    variable = Tree("tuple", "(", tuple(variables)) if variables[1:] else variables[0]
    if name.startswith("arg"):  # a constant after it is part of what is optimised
        body = parser.expression()
    else:
        body = _up_to_the_last_use(parser, {own.text for own in variables})
    place = scripts.label(rest)
    return Tree(
        "optimum", name.replace("sup", "max").replace("inf", "min"), (variable, place, body)
    )


def _up_to_the_last_use(parser: Cursor, letters: set[str]) -> Tree:
    body = parser.signed()
    while parser.is_at("+", "-"):
        start = parser.at
        more = parser.signed()
        if letters.isdisjoint(node.text for node in more.nodes if node.kind == "name"):
            parser.at = start
            break
        body = made("add", body, more)
    return body


def is_differential(row: Row, k: int) -> bool:
    return row[k].text == "d" and row[k].is_bare and k + 1 < len(row) and row[k + 1].kind == "name"


def _integral(parser: Cursor, atom: Glyph) -> Tree:
    row, depth = parser.row, 0
    for k in range(parser.at, len(row)):
        depth += row[k].is_sign(r"\int")
        above = row[k].parts[0] if row[k].kind == "frac" and not depth else ()
        if (
            len(above) > 1
            and is_differential(above, len(above) - 2)
            and row[k].parts[1][0].text != "d"
        ):
            rest = replace(row[k], parts=(above[:-2] or (Glyph("number", "1"),), row[k].parts[1]))
            inside, variable, end = (*row[parser.at : k], rest), above[-1], k + 1
            break
        if is_differential(row, k) and (depth := depth - 1) < 0:
            inside, variable, end = row[parser.at : k], row[k + 1], k + 2
            break
        inner = row[k].parts[0] if row[k].text == "(" and k > parser.at + 1 and not depth else ()
        if len(inner) == 2 and is_differential(inner, 0):  # against a measure, as in μ(dx)
            measure = Tree("label", f"{show(atom.sub or ())} {show(row[k - 1 : k])}".strip())
            body, parser.at = parser.parse(row[parser.at : k - 1]), k + 1
            return made("integral", parser.parse(inner[1:]), measure, NONE, body)
    else:
        body = parser.signed()
        below, *among = split(atom.sub or (), r"\in")
        name = parser.parse(below) if below and not atom.sup else NONE
        if name.kind != "name" or all(node.form != name.form for node in body.nodes):
            raise Unmodelled(r"\int has no differential")
        low = scripts.label(among[0]) if among else NONE
        return made("integral", name, low, NONE, body)  # its variable is written under it
    parser.at = end
    if parser.is_at(r"\dots"):
        raise Unmodelled(r"\int has no fixed number of variables")
    inside = inside[:-1] if inside and inside[-1].is_sign(r"\cdot") else inside
    if inside:
        body = parser.parse(inside)
    else:
        body = parser.signed() if parser.starts_a_factor() else number(1)
    if atom.sub and atom.sup:
        low, high = parser.parse(split(atom.sub, "=")[-1]), parser.parse(split(atom.sup, "=")[-1])
    elif (space := split(atom.sub or (), r"\in")[-1]) and show(space) == r"\mathbb{R}":
        low, high = made("neg", letter(r"\infty")), letter(r"\infty")
    else:
        low, high = scripts.label(space) if space else NONE, NONE
    if inside and parser.next and parser.next.text == "(":  # against a measure, as in dμ(x)
        low, high = Tree("label", f"{low.tex} {high.tex} d{show((variable,))}".strip()), NONE
        if any(own.is_sign(r"\mid") for own in parser.next.parts[0]):
            raise Unmodelled("an integral against a conditional measure is not evaluated")
        name = parser.member((parser.take(),)).core
    else:
        name = parser.parse((variable,))
    while inside and parser.next and is_differential(row, parser.at):
        body = made("integral", name, low, high, body)  # one sign for several variables
        name, parser.at = parser.parse(row[parser.at + 1 : parser.at + 2]), parser.at + 2
    if name.kind not in (*_NAMES, "tuple"):
        raise Unmodelled(f"d{show((variable,))} is not the differential of a variable")
    return made("integral", name, low, high, body)


def _limit(parser: Cursor, atom: Glyph) -> Tree:
    parts = split(atom.sub or (), r"\to")
    if len(parts) != 2 or not parts[1]:
        raise Unmodelled(r"\lim does not say what tends to what")
    *target, last = parts[1]
    side = show(last.sup or ()) if show(last.sup or ()) in ("+", "-") else ""
    if last.is_sign("+", "-") and target:
        side = last.text
    else:
        target.append(replace(last, sup=None) if side else last)
    variable = parser.parse(parts[0])
    if variable.kind == "multiply" and variable.kids[0].text == r"\Delta":
        variable = letter(variable.tex)
    if variable.kind not in _NAMES:
        raise Unmodelled(f"{variable.tex} is not a variable")
    body = _up_to_the_last_use(parser, {variable.text})
    return Tree("limit", side, (variable, parser.parse(tuple(target)), body))


def _operand(parser: Cursor, ambiguity: str) -> Tree:
    start = parser.at
    if parser.is_at("-"):
        return parser.signed()
    first = parser.factor()
    if parser.starts_a_factor() or parser.is_at(r"\cdot", "/"):
        is_closed = first.kind == "group" or (ambiguity == words.GRADIENT and _is_applied(first))
        if is_closed == parser.style.flipped(ambiguity):
            parser.at = start
            return parser.signed()
    return first


def _is_applied(node: Tree) -> bool:
    """As f(x) is, and log p(x), whose gradient a further factor multiplies."""
    is_outside = node.kind == "transpose" or node.text in ("ln", "log")
    return (node.kids[0] if is_outside and node.kids else node).kind in ("call", "symbol")


def _laid_out(node: Tree, style: Style) -> Tree:
    """∇f(x)ᵀ turns the gradient. A vector's derivative in a vector has two layouts."""
    body, variable = node.kids[:2]
    if node.text == r"\nabla" and body.kind == "transpose" and body.kids[0].kind == "call":
        return made("transpose", node.with_kid(0, body.kids[0]))
    may_turn = node.text != r"\nabla" and "mathbf" in variable.text
    return made("transpose", node) if may_turn and style.flipped("a Jacobian by rows") else node


def _order(sign: Glyph) -> int:
    order = show(sign.sup or ()) or "1"
    if not order.isdigit() or not 0 < int(order) <= _HIGHEST_ORDER:
        raise Unmodelled(f"a derivative of order {order} is not evaluated")
    return int(order)


def _derivative(parser: Cursor, atom: Glyph) -> Tree:
    above, below = atom.parts
    order = _order(above[0])
    cuts = [k for k, a in enumerate(below) if a.text == below[0].text and a.sub is None]
    variables: list[Tree] = []
    for start, end in zip(cuts, [*cuts[1:], len(below)], strict=True):
        variable = _variable(parser, below[start + 1 : end])
        times = variable.kids[1].text if variable.kind == "power" else ""
        variables += [variable.kids[0].core] * 2 if times and order > 1 else [variable]
    if len(variables) != order:
        raise Unmodelled("the orders above and below a derivative's bar differ")
    bar = parser.take() if parser.is_at("|") and not above[1:] else None
    body = parser.parse(above[1:]) if above[1:] else _operand(parser, words.DERIVATIVE)
    node = Tree("derivative", below[0].text, (body, *variables))
    if bar:
        return evaluated(node, bar, parser)
    if body.kind == "at" and body.kids[1].form == variables[0].form and not above[1:]:
        return body.with_kid(0, node.with_kid(0, body.kids[0]))  # the bar comes last
    fence = parser.next
    if body.kind == "name" and above[1:] and fence and fence.text == "(" and fence.is_bare:
        inside = fence.parts[0]
        is_point = not any(a.is_sign("+", "-") for a in inside[1:])
        if is_point != parser.style.flipped("the bracket after a derivative the other way"):
            points = [parser.parse(piece) for piece in split(parser.take().parts[0], ",")]
            if all(point.kind == "name" for point in points) and variables[0].form in {
                p.form for p in points
            }:
                return node.with_kid(0, Tree("call", "," * (len(points) - 1), (body, *points)))
            if len(points) > 1 or len({variable.form for variable in variables}) > 1:
                raise Unmodelled("a partial derivative is taken at a point")
            return Tree("call", "", (body, *points), len(variables))
    return parser.raised(_laid_out(node, parser.style), atom.sup)


def slashed(above: Tree, below: list[Tree]) -> Tree | None:
    """dy/dx, which was read as a quotient of products."""
    top, bottom = list(above.flat("multiply")), [p for node in below for p in node.flat("multiply")]
    if len(top) < 2 or len(bottom) < 2 or top[0].text not in _DS or bottom[0].text != top[0].text:
        return None
    if bottom[1].kind not in _NAMES:
        raise NoIdentity("it is a quotient of differentials")
    node = Tree("derivative", top[0].text, (made("multiply", *top[1:]), bottom[1]))
    return made("multiply", node, *bottom[2:])


def evaluated(body: Tree, bar: Glyph, parser: Cursor) -> Tree:
    """F|_{x=a}, or [F]_a^b."""
    first, *others = split(bar.sub or (), ",")
    *named, lower = split(first, "=", r"\to")
    is_a_bar = bar.text in ("|", r"\left.") and not others
    variables = [_variable(parser, row) for row in named] or _meant(body, lower) * is_a_bar
    if len(variables) != 1 and (named or not bar.sup):
        raise Unmodelled(f"the index {show(bar.sub or ())} is on a bracket")
    if others:
        body = evaluated(body, replace(bar, sub=(bar.sub or ())[len(first) + 1 :]), parser)
    variable = NONE if bar.sup and not named else variables[0]
    if not bar.sup:
        return made("at", body, variable, parser.parse(lower), NONE)
    return made("at", body, variable, parser.parse(split(bar.sup, "=")[-1]), parser.parse(lower))


def _meant(body: Tree, point: Row) -> list[Tree]:
    """A derivative at x_0 or at x̂ is taken in x, if the body is no more than that derivative."""
    slope = body.core.kids[0] if body.core.kind == "neg" else body.core
    variables = {own.tex: own for own in slope.kids[1:] if slope.kind == "derivative"}.values()
    letters = letters_in(point[0].text) if len(point) == 1 else ()
    return [own for own in variables if own.is_letter and plain(own.text) in letters]

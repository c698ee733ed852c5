"""Parses a name and what it is applied to: functions, moments and probabilities."""

import contextlib
import re
from dataclasses import replace

from derive.audit.limits import NoIdentity, Unmodelled, Unreadable
from derive.audit.source import signs
from derive.audit.syntax import operators, scripts, words
from derive.audit.syntax.atoms import Glyph, Row, show
from derive.audit.syntax.cursor import Cursor
from derive.audit.syntax.fences import split
from derive.audit.syntax.trees import NONE, Tree, function, letter, made, plain

OPENERS = ("(", "[", r"\{")
PLACE = re.compile(r"(?:[a-z1-9](?:\^')?,?){1,2}")  # the subscript of an entry
_ARGUMENT = letter(r"\bullet")
_INVERSES = {"erf": "erfinv", "logit": "sigmoid", "sigmoid": "logit"} | {
    name: f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}


def built_in(parser: Cursor, atom: Glyph, name: str) -> Tree:
    sup, base = atom.sup, atom.sub
    if sup and show(sup) == "-1":
        name, sup = _INVERSES.get(name, f"{name}^{{-1}}"), None
    extra = [parser.parse(base)] if base else []
    if sup and all(mark.is_sign("'") for mark in sup):
        call = built_in(parser, replace(atom, sup=None), name)
        if call.kind != "function":
            raise Unreadable(f"{show((atom,))} carries a power too")
        slope = Tree("derivative", "d", (call.with_kid(0, _ARGUMENT), *[_ARGUMENT] * len(sup)))
        return made("at", slope, _ARGUMENT, call.kids[0], NONE)
    fence = parser.next
    if fence and fence.kind == "fence" and fence.text in OPENERS and fence.sub is None:
        parser.take()
        pieces = split(fence.parts[0], *words.SEPARATORS)
        if name in ("max", "min") and (not pieces[1:] or _is_an_event(fence.parts[0], False)):
            raise NoIdentity("it is about an optimum")
        arguments = list(map(parser.parse, pieces))
        if name == "cos" and len(arguments) == 2:  # of the angle between two vectors
            plain_space = Tree("label")
            lengths = (function("norm", own, plain_space) for own in arguments)
            node = made(
                "divide", function("inner", *arguments, plain_space), made("multiply", *lengths)
            )
            return parser.raised(parser.raised(node, fence.sup), sup)
        if fence.sup and len(arguments) == 1:
            inside = name in ("log", "ln", "det", "tr")
            if parser.style.flipped(words.POWER_AFTER, name) != inside:
                argument = parser.raised(Tree("group", "(", (arguments[0],)), fence.sup)
                return parser.raised(function(name, argument, *extra), sup)
        return parser.raised(parser.raised(function(name, *arguments, *extra), fence.sup), sup)
    return parser.raised(function(name, _bare_argument(parser, name), *extra), sup)


def _bare_argument(parser: Cursor, name: str) -> Tree:
    if parser.accept("-"):
        return made("neg", _bare_argument(parser, name))
    factors = [parser.factor()]
    while (
        parser.starts_a_factor()
        and parser.next
        and parser.next.kind in ("name", "fence", "frac", "root")
    ):
        is_near = factors[-1].kind in ("number", "name") and parser.next.kind == "name"
        is_near |= name in ("tr", "vec", r"\mathbb{E}") and parser.next.text != name
        is_over = operators.is_differential(parser.row, parser.at) or parser.next.text == name
        if is_over or is_near == parser.style.flipped(words.ARGUMENT, name):
            break
        factors.append(parser.factor())
    argument = made("multiply", *factors)
    if parser.is_at("/") and parser.style.flipped(words.QUOTIENT, name):
        parser.take()
        return made("divide", argument, parser.factor())
    return argument


def named(parser: Cursor, atom: Glyph) -> Tree:
    fence = parser.next if parser.next and parser.next.kind == "fence" else None
    if fence and fence.text in OPENERS:
        is_an_energy = atom.text == "E" and split(split(fence.parts[0], r"\mid")[0], ",", ";")[1:]
        is_own = fence.text == "(" and (is_an_energy or parser.style.defined(atom.text))
        if atom.text in words.MOMENTS and not is_own:
            return _moment(parser, atom, parser.take())
        if atom.text in words.PROBABILITIES and _is_an_event(fence.parts[0], atom.text != "P"):
            return _opaque(parser, replace(atom, text="P"), parser.take())
        if _is_an_order(atom, fence.parts[0]):
            raise NoIdentity("it gives an order of growth")
    elif atom.text in words.MOMENTS and len(atom.text) > 1 and parser.starts_a_factor():
        under = replace(scripts.label(atom.sub or ()), kids=law(parser, atom.sub))
        inside = under, _bare_argument(parser, atom.text)
        return parser.raised(Tree("moment", words.MOMENTS[atom.text], inside), atom.sup)
    if atom.kind == "text" and " " in atom.text and not re.fullmatch(r"[\w -]+", atom.text):
        raise NoIdentity("it is partly in words")
    if atom.text == "e" and atom.sup and atom.sub is None and not words.is_transposition(atom.sup):
        return parser.raised(letter("e"), atom.sup)
    is_applied = fence is not None and fence.text == "(" and words.are_arguments(fence.parts[0])
    if atom.is_unknown and (atom.parts or not is_applied):
        # Beside a factor it may be an operator, an accent or a space. By itself it is a value.
        follows = parser.at > 1 and parser.row[parser.at - 2].kind != "sign" and not atom.parts
        problem = (
            Unreadable if not is_applied and (follows or parser.starts_a_factor()) else Unmodelled
        )
        raise problem(f"{atom.text} is not known; name the file that defines it first")
    head, sup = scripts.name(atom, parser.parse, parser.style)
    primes = next((k for k, a in enumerate(sup) if not a.is_sign("'")), len(sup))
    if head.kind == "name" and len(head.kids) == 2 and show(sup) == "-1" and "mathbf" in head.text:
        if all(index.text in "ijkl" for index in head.kids):
            return function("entry", parser.raised(letter(head.text), sup), *head.kids)
    is_turned = words.is_transposition(sup) and not parser.style.is_applied(atom)
    if show(sup) == "-1" and re.match(r"\\mathbf\{\\?[A-Z]", head.text):  # a matrix's inverse
        is_turned = not parser.style.defined(atom.text)
    if fence is None or fence.text not in OPENERS or is_turned:
        return parser.raised(head, sup)
    is_a_matrix = re.match(r"\\mathbf|[A-E,I-Z]", head.text) or (
        head.text.isupper() and parser.style.is_bare(atom)
    )
    is_derivative = primes and fence.text == "(" and not is_a_matrix
    if not (is_derivative or parser.style.is_call(atom, fence, bool(sup) and show(sup) != "-1")):
        return parser.raised(head, sup)
    parser.take()
    if show(sup) == "-1":
        head, sup = replace(head, text=head.text + "^{-1}"), ()
    elif re.fullmatch("[A-JLO-S]", show(sup)) and split(fence.parts[0], *words.SEPARATORS)[1:]:
        head, sup = replace(head, text=f"{head.text}^{{{show(sup)}}}"), ()  # as in D^R[p ‖ q]
    if _is_an_event(fence.parts[0], False):
        return _opaque(parser, atom, fence)
    marks = "".join(
        "|" if len(a.text) > 1 else a.text for a in fence.parts[0] if a.is_sign(*words.SEPARATORS)
    )
    try:
        arguments = [_argument(parser, piece) for piece in split(fence.parts[0], *words.SEPARATORS)]
    except Unreadable:
        return _opaque(parser, atom, fence)
    node = Tree("call", marks, (head, *arguments), primes)
    if fence.sub is not None:
        is_entry = PLACE.fullmatch(show(fence.sub)) and not fence.sup
        return (
            entry(parser, node, fence.sub) if is_entry else operators.evaluated(node, fence, parser)
        )
    return parser.raised(parser.raised(node, fence.sup), sup[primes:])


def _is_an_order(atom: Glyph, inside: Row) -> bool:
    """Θ and Ω may also be functions of a letter, or matrices before a sum."""
    if atom.text in (r"\Theta", r"\Omega") and atom.is_bare:
        return not (words.are_arguments(inside) or any(own.is_sign("+", "-") for own in inside))
    is_an_o = re.fullmatch(r"(?:\\tilde\{)?(?:[Oo]|\\mathcal\{O\})\}?", atom.text)
    return bool(is_an_o) and atom.sup is None and show(atom.sub or ()) in ("", "p", "P")


def _argument(parser: Cursor, row: Row) -> Tree:
    """The dot of k(·, x) leaves a place open."""
    return (
        scripts.label((Glyph("sign", r"\cdot"),))
        if [atom.text for atom in row] in ([r"\cdot"], ["."])
        else parser.parse(row)
    )


def _moment(parser: Cursor, atom: Glyph, fence: Glyph) -> Tree:
    inside, *given = split(fence.parts[0], r"\mid")
    text = show(atom.sub or ()) + "".join(f"|{show(part)}" for part in given)
    arguments = [parser.parse(piece) for piece in split(inside, ",")]
    kind = words.MOMENTS[atom.text]
    if len(arguments) > 1 + (kind == "Cov") or fence.sub is not None:
        return _opaque(parser, atom, fence)
    under = () if given else law(parser, atom.sub)
    sup = fence.sup
    if sup and show(sup).isdigit() and kind == "E" and arguments[0].kind == "add":
        if parser.style.flipped(words.POWER_AFTER, kind):  # as in E(X - m)^2
            arguments, sup = [parser.raised(Tree("group", "(", (arguments[0],)), sup)], None
    node = Tree("moment", kind, (Tree("label", plain(text), under, source=atom.sub), *arguments))
    return parser.raised(parser.raised(node, sup), atom.sup)


def law(parser: Cursor, row: Row | None) -> tuple[Tree, ...]:
    """The q(z), or the q and the z of z ~ q, that an expectation is taken under."""
    *names, below = split(row or (), r"\sim")
    with contextlib.suppress(Unreadable):
        found = parser.by_itself(below)
        variables = [parser.member(own) for each in names for own in split(each, ",")]
        is_usual = found.kind == "call" or words.is_density(Tree("call", "|", (found,)))
        if is_usual or (variables and found.kind == "name"):
            return found, *(
                x for own in variables for x in (own.kids if own.kind == "tuple" else [own])
            )
    return ()


def _opaque(parser: Cursor, atom: Glyph, fence: Glyph) -> Tree:
    """Such as P(X > 0)."""
    row = atom, replace(fence, text="(", sup=None)
    node = replace(scripts.term(row), source=row)
    return parser.raised(node, fence.sup)


def entry(parser: Cursor, whole: Tree, place: Row) -> Tree:
    return function("entry", whole, *scripts.indices(place, parser.parse, parser.style))


def _is_an_event(inside: Row, always: bool) -> bool:
    return always or any(atom.is_relation or atom.text in signs.FOREIGN for atom in inside)

"""Lexes a row against the declared notation, and parses it with the Lark grammar."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree
from lark.exceptions import UnexpectedInput

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived import scripted
from derive.audit.meaning.derived.functions import function_name
from derive.audit.meaning.derived.vocabulary import Match, Vocabulary
from derive.audit.syntax.atoms import Atom, Row, show
from derive.audit.syntax.fences import split
from derive.core.symbols import Quantity
from derive.core.variable import Var

INDICATORS = (r"\mathbb{1}", r"\mathbf{1}", r"\mathbb{I}")
_SIGNS = {
    **dict.fromkeys(("+", "-", r"\pm", r"\mp"), "SIGN"),
    **dict.fromkeys((r"\cdot", "*"), "TIMES"),
    "/": "SLASH",
}


@dataclass(frozen=True)
class Lexeme:
    """`terminal` is the grammar's name for it, and `role` says how to find its meaning."""

    terminal: str
    role: str
    atoms: Row
    match: Match | None = None


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic")


def parse(row: Row, vocabulary: Vocabulary) -> Tree[Any]:
    """A tree whose leaves hold lexemes as their values."""
    if not row:
        raise Unreadable("a side, an argument or a bracket is empty")
    parser = _parser().parse_interactive("")
    lexeme = None
    try:
        for lexeme in lexemes(row, vocabulary):
            token = Token(lexeme.terminal, "")
            token.value = lexeme
            parser.feed_token(token)
        lexeme = None
        return parser.feed_token(Token("$END", "")).children[0]
    except UnexpectedInput as error:
        if lexeme is not None:
            raise Unreadable(f"{show(lexeme.atoms)} is not expected here") from error
        if "DIFFERENTIAL" in getattr(error, "expected", ()) and any(
            a.is_sign(r"\int") for a in row
        ):
            raise Unreadable(r"\int has no differential at its end, such as dx") from error
        raise Unreadable(f"nothing follows {show(row[-1:])}") from error


def lexemes(row: Row, vocabulary: Vocabulary) -> list[Lexeme]:
    found, at, integrals = [], 0, 0
    while at < len(row):
        if (
            integrals
            and is_d(row[at])
            and row[at].is_bare
            and row[at + 1 :]
            and row[at + 1].kind == "name"
        ):
            lexeme = Lexeme("DIFFERENTIAL", "differential", row[at : at + 2])
        else:
            lexeme = _lexeme(row[at:], vocabulary)
        end = at + len(lexeme.atoms)
        if lexeme.terminal == "OPERAND" and row[end:] and row[end].is_sign("!"):
            lexeme = Lexeme("OPERAND", "factorial", row[at : end + 1])
        integrals += (lexeme.terminal == "INT") - (lexeme.terminal == "DIFFERENTIAL")
        found.append(lexeme)
        at += len(lexeme.atoms)
    return found


def is_d(atom: Atom) -> bool:
    return atom.kind == "name" and atom.text == "d" and atom.sub is None


def is_partial(atom: Atom) -> bool:
    return is_d(atom) or (atom.is_sign(r"\partial") and atom.sub is None)


def _lexeme(row: Row, vocabulary: Vocabulary) -> Lexeme:
    atom = row[0]
    bracket = row[1] if row[1:] and row[1].kind == "fence" else None
    match = vocabulary.match(row)
    is_named = match and (match.length > 1 or isinstance(match.entry.target, Quantity))
    if not is_named and (length := scripted.length(row)):
        return Lexeme("OPERAND", "scripted", row[:length])
    if match:
        after = row[match.length : match.length + 1]
        takes = isinstance(match.entry.target, Var) and match.power is None and after
        extra = bool(
            takes and row[match.length - 1].kind != "fence" and _are_arguments(after[0], vocabulary)
        )
        return Lexeme("OPERAND", "symbol", row[: match.length + extra], match)
    if atom.kind == "sign":
        return _sign(row, vocabulary)
    if atom.kind == "frac" and is_derivative(atom):
        is_operator = len(atom.parts[0]) == 1
        return Lexeme("PREFIX" if is_operator else "OPERAND", "derivative", row[:1])
    if is_d(atom) and (length := _slashed_derivative(row, vocabulary)):
        return Lexeme("OPERAND", "derivative", row[:length])
    if atom.text in INDICATORS and (bracket or atom.sub):
        return Lexeme("OPERAND", "indicator", row[: 1 if atom.sub else 2])
    if function_name(atom):
        if bracket and bracket.text in ("(", "[", r"\{"):
            return Lexeme("OPERAND", "call", row[:2])
        if atom.kind == "word":
            return Lexeme("PREFIX", "call", row[:1])
    if atom.kind == "name" and bracket and atom.sup is None and _are_arguments(bracket, vocabulary):
        return Lexeme("OPERAND", "unknown", row[:2])
    return Lexeme("OPERAND", "atom", row[:1])


def _sign(row: Row, vocabulary: Vocabulary) -> Lexeme:
    atom = row[0]
    if atom.text in _SIGNS and atom.is_bare:
        return Lexeme(_SIGNS[atom.text], "sign", row[:1])
    if atom.is_sign(r"\sum", r"\prod", r"\lim"):
        return Lexeme("BIG", "reduction", row[:1])
    if atom.is_sign(r"\int"):
        return Lexeme("INT", "integral", row[:1])
    if atom.is_sign("|"):
        return Lexeme("EVALUATE", "evaluate", row[:1])
    if atom.is_sign(r"\nabla") or (atom.is_sign(r"\partial") and atom.sub):
        return Lexeme("PREFIX", "derivative", row[:1])
    if atom.is_sign(r"\partial") and (length := _slashed_derivative(row, vocabulary)):
        return Lexeme("OPERAND", "derivative", row[:length])
    raise Unreadable(f"{show(row[:1])} is not expected here")


def is_derivative(fraction: Atom) -> bool:
    top, bottom = fraction.parts
    return bool(
        top
        and len(bottom) > 1
        and is_partial(top[0])
        and is_partial(bottom[0])
        and top[0].text == bottom[0].text
    )


def _slashed_derivative(row: Row, vocabulary: Vocabulary) -> int:
    """The length of d f / d x at the start of the row, or 0."""
    slash = next((k for k, atom in enumerate(row) if k and atom.kind == "sign"), 0)
    if (
        slash < 2
        or not row[slash].is_sign("/")
        or len(row) < slash + 3
        or row[slash + 1].text != row[0].text
        or not is_partial(row[slash + 1])
    ):
        return 0
    match = vocabulary.match(row, slash + 2)
    return slash + 2 + (match.length if match else 1)


def _are_arguments(atom: Atom, vocabulary: Vocabulary) -> bool:
    """Nobody brackets a list, or one symbol alone, to multiply by it."""
    if atom.kind != "fence" or atom.text != "(":
        return False
    inside = atom.parts[0]
    if len(split(inside, ",", ";", r"\mid")) > 1:
        return True
    lone = len(inside) == 1 and inside[0].kind in ("name", "number") and inside[0].sup is None
    return atom.sup is None and (lone or vocabulary.whole(inside) is not None)

"""Tells a symbol's indices and decorations from its powers."""

import re
from collections.abc import Callable

from derive.audit.limits import Unreadable
from derive.audit.source import signs
from derive.audit.syntax.atoms import Atom, Row, show
from derive.audit.syntax.fences import split
from derive.audit.syntax.trees import Node, made, number
from derive.audit.syntax.words import Style, is_transposition, is_upper_index

Parse = Callable[[Row], Node]
_DECORATIONS = ("*", "+", "-", r"\dagger", r"\circ", r"\perp", r"\bot", r"\ast", r"\#")
_SYMBOLS = {
    *signs.GREEK,
    *(f"\\{name}" for name in signs.words("pi Upsilon varpi varsigma hbar imath jmath Pr E P")),
}
_STYLED = tuple(f"{command}{{" for command in (*signs.FONTS, *signs.ACCENTS))


def _indices(row: Row, parse: Parse, style: Style) -> list[Node]:
    found: list[Node] = []
    for piece in split(row, ","):
        is_plain = all(
            atom.kind in ("name", "number")
            and (atom.sup is None or (atom.text in style.primed and show(atom.sup) == "'"))
            for atom in piece
        )
        kinds = [atom.kind for atom in piece]
        try:
            if kinds == ["number"] and re.fullmatch(r"[1-9][1-9]", piece[0].text):
                found += map(number, piece[0].text)  # as in a_{12}
            elif is_plain and len(piece) < 4 and not _is_a_word(piece):
                found += [parse((atom,)) for atom in piece]
            elif any(a.is_sign("+", "-") for a in piece[1:]) and not any(a.parts for a in piece):
                found.append(parse(piece))
            else:
                found.append(Node("label", show(piece)))
        except Unreadable:
            found.append(Node("label", show(piece)))
    return found


def _is_a_word(piece: Row) -> bool:
    return len(piece) == 3 and bool(
        re.search("[aeou]", "".join(a.text for a in piece if a.follows or a is piece[0]))
    )


def name(atom: Atom, parse: Parse, style: Style) -> tuple[Node, Row]:
    """The symbol with its indices, and what is left of its superscript."""
    text, upper, sup = atom.text, [], atom.sup or ()
    if text.startswith("\\") and text not in _SYMBOLS and not text.startswith(_STYLED):
        raise Unreadable(f"{text.strip()} is not known")
    if sup and sup[0].kind == "fence" and sup[0].text in "([" and _is_an_index(sup):
        upper, sup = _indices(sup[0].parts[0], parse, style), (*(sup[0].sup or ()), *sup[1:])
    elif is_upper_index(sup) and (text in style.upper or _is_a_layer(sup, style)):
        upper, sup = [parse(sup)], ()
    elif text in style.primed and sup and sup[0].is_sign("'"):
        text, sup = f"{text}'", sup[1:]
    elif sup and (sup[0].text in _DECORATIONS and (len(sup) == 1 or sup[0].text == "*")):
        text, sup = f"{text}^{{{sup[0].text}}}", sup[1:]
    elif sup and (all(a.kind in ("word", "text") for a in sup) or _is_an_acronym(sup)):
        text, sup = f"{text}^{{{show(sup)}}}", ()
    lower = _indices(atom.sub, parse, style) if atom.sub else []
    return Node("name", text, (*upper, *lower), len(upper)), sup


def _is_an_acronym(sup: Row) -> bool:
    return bool(re.fullmatch("[A-Z]{2,}", show(sup)))


def _is_a_layer(sup: Row, style: Style) -> bool:
    is_layer = sup[0].text in ("l", "L", r"\ell")
    return is_layer and not style.flipped(f"^{sup[0].text} as a power")


def _is_an_index(sup: Row) -> bool:
    """As (i) and (l+1) are in a superscript, and (a+1)-1 and (n/2) are not."""
    inside = sup[0].parts[0]
    after = len(sup) == 1 or (len(sup) == 2 and (is_transposition(sup[1:]) or sup[1].text == "2"))
    is_simple = all(
        a.kind in ("name", "number", "word") or a.is_sign("+", "-", ",") for a in inside
    )
    return after and is_simple and not inside[0].is_sign("-") if inside else False


def raised(base: Node, sup: Row | None, parse: Parse, style: Style) -> Node:
    while sup and sup[0].is_sign("'"):
        base, sup = made("prime", base), sup[1:]
    if not sup:
        return base
    is_scalar = base.kind == "number" or base.tex == "e"
    is_matrix = any(re.search("[A-Z]|mathbf", n.text) for n in base.nodes if n.kind == "name")
    if is_transposition(sup) and not is_scalar and (is_matrix or not _is_a_power(sup[0], style)):
        return made("transpose", base)
    if len(sup) == 2 and sup[0].is_sign("-") and is_transposition(sup[1:]) and not is_scalar:
        return made("transpose", made("power", base, made("neg", number(1))))
    if [atom.text for atom in sup] == [r"\circ"]:
        return made("multiply", base, made("divide", Node("name", r"\pi"), number(180)))
    return made("power", base, parse(sup))


def _is_a_power(mark: Atom, style: Style) -> bool:
    return mark.text == "T" and style.flipped("^T the other way") != style.counts_to_t

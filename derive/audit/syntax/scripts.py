"""Tells a symbol's indices and decorations from its powers."""

import re
from collections.abc import Callable
from dataclasses import replace

from derive.audit.limits import NoIdentity, Unmodelled, Unreadable
from derive.audit.source import signs
from derive.audit.syntax.atoms import Glyph, Row, atoms_in, show
from derive.audit.syntax.fences import split
from derive.audit.syntax.trees import Tree, inverted, letter, made, number, plain
from derive.audit.syntax.words import Style, is_transposition, is_upper_index

Parse = Callable[[Row], Tree]
_MARKS = {*signs.OPERATORS, *signs.FOREIGN, r"\dagger", r"\ddagger", r"\circ", r"\bullet", r"\#"}
_MARKS |= {r"\sharp", r"\flat", r"\mid", *signs.RELATIONS}
_PLACEHOLDERS = ("*", r"\star", r"\cdot")


def indices(row: Row, parse: Parse, style: Style) -> list[Tree]:
    found: list[Tree] = []
    for piece in split(row, ","):
        is_plain = all(
            (atom.kind in ("name", "number") or atom.is_sign(*_PLACEHOLDERS))
            and (atom.sup is None or (atom.text in style.primed and not show(atom.sup).strip("'")))
            for atom in piece
        )
        kinds = [atom.kind for atom in piece]
        if kinds == ["number"] and re.fullmatch(r"[1-9][1-9]", piece[0].text):
            found += map(number, piece[0].text)  # as in a_{12}
        elif is_plain and len(piece) < 4 and not _is_a_word(piece):
            found += [_index((atom,), parse) for atom in piece]
        elif any(a.is_sign("+", "-") for a in piece[1:]) and not any(a.parts for a in piece):
            found.append(_index(piece, parse))
        else:
            found.append(label(piece))
    return found


def label(row: Row) -> Tree:
    return Tree("label", plain(show(row)).replace(r"\star", "*"), source=row)


def term(row: Row) -> Tree:
    """Something that is known only by how it is written, and by the letters in it."""
    letters = sorted({atom.text for atom in atoms_in(row) if atom.kind == "name"})
    return Tree("term", show(row, whole=True), tuple(map(letter, letters)))


def _index(row: Row, parse: Parse) -> Tree:
    try:
        tree = parse(row)
    except Unreadable:
        return label(row)
    return letter(plain(tree.text)) if tree.is_letter else label(row) if tree.has("term") else tree


def _is_a_word(piece: Row) -> bool:
    return len(piece) == 3 and bool(
        re.search("[aeou]", "".join(a.text for a in piece if a.follows or a is piece[0]))
    )


def name(atom: Glyph, parse: Parse, style: Style) -> tuple[Tree, Row]:
    """The symbol with its indices, and what is left of its superscript."""
    text, upper, sup = atom.text, [], atom.sup or ()
    if r"\nabla" in text:
        raise NoIdentity(f"{text} is an operator of its own")
    if _ends_turned(sup):
        node, rest = name(replace(atom, sup=sup[:-1]), parse, style)
        return node, rest + sup[-1:]
    if sup and sup[0].kind == "fence" and sup[0].text in "([" and _is_an_index(sup):
        upper, sup = indices(sup[0].parts[0], parse, style), (*(sup[0].sup or ()), *sup[1:])
    elif is_upper_index(sup) and (text in style.upper or _is_a_step(text, sup, style)):
        upper, sup = [parse(sup)], ()
    elif text in style.numbered and text != "e" and re.fullmatch(r"\d", show(sup)):
        if not style.flipped(f"a digit over {text} as a power"):
            upper, sup = [parse(sup)], ()
    elif sup[1:] and any(mark.is_sign(",", ":", r"\mid") or mark.is_relation for mark in sup):
        upper, sup = indices(sup, parse, style), ()
    elif text in style.primed and sup and sup[0].is_sign("'"):
        count = next((k for k, mark in enumerate(sup) if not mark.is_sign("'")), len(sup))
        text, sup = text + "'" * count, sup[count:]
    elif sup and (sup[0].text in _MARKS and (len(sup) == 1 or label(sup[:1]).text == "*")):
        text, sup = f"{text}^{{{label(sup[:1]).text}}}", sup[1:]
    elif sup and (all(a.kind in ("word", "text") for a in sup) or _is_an_acronym(sup)):
        text, sup = f"{text}^{{{show(sup)}}}", ()
    lower = indices(atom.sub, parse, style) if atom.sub else []
    return Tree("name", text, (*upper, *lower), len(upper)), sup


def _ends_turned(sup: Row) -> bool:
    """As x^{(i)⊤} does."""
    return len(sup) > 1 and sup[-1].is_sign(r"\top") and not sup[-2].is_sign("-")


def _is_an_acronym(sup: Row) -> bool:
    return bool(re.fullmatch("[A-Z]{2,}", show(sup)))


def _is_a_step(symbol: str, sup: Row, style: Style) -> bool:
    """As a layer's l is, and the count of an iteration may be. A vector has no powers."""
    mark = sup[0].text
    is_counted = mark in style.steps and symbol not in ("e", r"\beta", r"\gamma", r"\rho")
    if mark in ("l", "L", r"\ell") or is_counted or re.search(r"mathbf\{\\?[a-z]", symbol):
        return not style.flipped(f"^{mark} as a power")
    return mark in "kt" and symbol != "e" and style.flipped(f"^{mark} as an index")


def _is_an_index(sup: Row) -> bool:
    """As (i) and (l+1) are in a superscript, and (a+1)-1 and (n/2) are not."""
    inside = sup[0].parts[0]
    after = len(sup) == 1 or (len(sup) == 2 and (is_transposition(sup[1:]) or sup[1].text == "2"))
    is_simple = all(
        a.kind in ("name", "number", "word") or a.is_sign("+", "-", ",", ":", "*") for a in inside
    )
    return after and is_simple and not inside[0].is_sign("-") if inside else False


def raised(base: Tree, sup: Row | None, parse: Parse, style: Style) -> Tree:
    while sup and sup[0].is_sign("'"):
        base, sup = made("prime", base), sup[1:]
    if not sup:
        return base
    if style.transposes(base, sup):
        return made("transpose", base)
    if _ends_turned(sup):
        return made("transpose", raised(base, sup[:-1], parse, style))
    if len(sup) == 2 and sup[0].is_sign("-") and style.transposes(base, sup[1:]):
        return made("transpose", inverted(base))
    if [atom.text for atom in sup] == [r"\circ"]:
        return made("multiply", base, made("divide", letter(r"\pi"), number(180)))
    if [atom.text for atom in sup] in (["+"], [r"\dagger"], ["*"], [r"\star"], [r"\perp"]):
        return Tree("call", "", (letter(rf"(\cdot)^{{{sup[0].text}}}"), base))
    is_a_mark = sup[0].text in _MARKS - {"+", "-", r"\pm", r"\mp"} or sup[-1].text in _MARKS
    if is_a_mark or any(atom.is_unknown for atom in sup):
        raise Unmodelled(f"the superscript {show(sup)} is not known")
    return made("power", base, parse(sup))

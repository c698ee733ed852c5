"""Plain text as LaTeX that any engine typesets, with no extra package."""

import re
import unicodedata

_SPECIAL = {
    **{character: f"\\{character}" for character in "%_&#${}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "−": r"\ensuremath{-}",
    "≤": r"\ensuremath{\le}",
    "≥": r"\ensuremath{\ge}",
    "≈": r"\ensuremath{\approx}",
    "∞": r"\ensuremath{\infty}",
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
# What pdfLaTeX sets in its default font encoding: these, and letters with these accents.
_NATIVE = "ßæÆœŒøØłŁı–—‘’“”…°±×·§©µ²³½"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"


def greek_command(letter: str) -> str | None:
    words = unicodedata.name(letter, "").replace("LAMDA", "LAMBDA").split()
    if len(words) != 4 or words[0] != "GREEK":
        return None
    name = words[3].title() if words[1] == "CAPITAL" else words[3].lower()
    return f"\\{name}" if name in _GREEK.split() else None


def title_of(name: str, spelled_in: str = "") -> str:
    """`gaussian_roll` as "Gaussian ROLL", if some text has its words in that spelling."""
    words = [word for word in name.split("_") if word]
    found = re.search(rf"\b{'[ -]?'.join(map(re.escape, words))}\b", spelled_in, re.IGNORECASE)
    spellings = {
        word.lower(): word
        for word in re.findall(r"\w+", spelled_in)
        if word[1:] != word[1:].lower()
    }
    title = found[0] if found else " ".join(spellings.get(word, word) for word in words)
    return title[:1].upper() + title[1:]


def escape(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(character: str) -> str:
    if character in _SPECIAL:
        return _SPECIAL[character]
    if character.isspace() or not character.isprintable():
        return " "
    base, *marks = list(unicodedata.normalize("NFD", character))
    accented = base.isascii() and len(marks) == 1 and marks[0] in _ACCENTS
    if character.isascii() or character in _NATIVE or (accented and character < "ƀ"):
        return character
    if command := greek_command(character):
        return rf"\ensuremath{{{command}}}"
    # pdfLaTeX has no glyph for it and would stop, so there it shows as its code point.
    return rf"{{\ifdefined\Umathcode {character}\else [U+{ord(character):04X}]\fi}}"


def without_indices(tex: str) -> str:
    """A symbol's TeX, for the whole of a vector or a matrix."""
    tex = re.sub(r"^\{(.*)\}_@$", r"\1", tex)
    return re.sub(r"[_^]@|[_^]\{\(?@\)?\}|,@|@,?", "", tex)

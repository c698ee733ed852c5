"""Commands of the physics package and its kin, for a document that does not define them itself."""

from derive.audit.source.macros import Stream
from derive.audit.source.tokens import Token

_FENCES = {
    r"\abs": (r"\lvert", r"\rvert"),
    r"\norm": (r"\lVert", r"\rVert"),
    r"\pqty": ("(", ")"),
    r"\bqty": ("[", "]"),
}
_DERIVATIVES = {r"\dv": "d", r"\odv": "d", r"\pdv": r"\partial"}
_ALIASES = {r"\dd": ("d",), r"\vb": (r"\mathbf",), r"\va": (r"\mathbf",), r"\qty": ()}


def spell_out(command: Token, stream: Stream) -> bool:
    """If it is one of these commands, put what it prints in its place."""

    def made(*texts: str) -> list[Token]:
        return [Token(text, command.line) for text in texts]

    text = command.text
    if text == r"\qty" and stream.peek() not in ("(", "["):
        return False  # in siunitx it is a number and its unit
    if text in _ALIASES:
        stream.push(made(*_ALIASES[text]))
        return True
    if text not in _FENCES and text not in _DERIVATIVES:
        return False
    stream.accept("*")
    order = stream.option()
    first = stream.argument()
    if first is None or (order and not all(token.text.isalnum() for token in order)):
        return False
    if text in _FENCES:
        stream.push(made(_FENCES[text][0]) + first + made(_FENCES[text][1]))
        return True
    d, parts = made(_DERIVATIVES[text]), [first]
    while stream.peek() == "{" and len(parts) < 2 + (text == r"\pdv"):
        parts.append(stream.argument() or [])
    above, *below = parts if parts[1:] else ([], first)
    power = made("^", "{") + (order or made("2")) + made("}") if order or below[1:] else []
    under = [token for variable in below for token in d + variable] + power * (not below[1:])
    stream.push(made(r"\frac", "{") + d + power + above + made("}", "{") + under + made("}"))
    return True

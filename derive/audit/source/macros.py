"""An author's macros, expanded by plain substitution within a budget."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from derive.audit import limits
from derive.audit.source import signs
from derive.audit.source.tokens import PARAGRAPH, SPACES, Stream, Token, joined, tokenise
from derive.core.errors import DerivationError

_DEFINER = re.compile(
    r"\\(?:(?:re)?new|provide|declare)(?:math)?command(x?)|\\DeclareRobustCommand(x?)"
)
_DOCUMENT_COMMAND = re.compile(r"\\(?:New|Renew|Declare|Provide)(?:Expandable)?DocumentCommand")
_MATHEMATICS = {"$", r"\[", r"\]", r"\(", r"\)", r"\begin", r"\end", r"\ensuremath"}
_STRUCTURE = {*_MATHEMATICS, r"\input", r"\include", *signs.REFERENCES}
_DEFINING = {r"\newcommand", r"\renewcommand", r"\DeclareMathOperator", r"\csname"}
# A macro that draws its own glyph is known by its name only.
_DRAWING = re.compile(
    r"\\(?:mathpalette|o+align|tikz|setbox|sbox|rule|includegraphics|(?:rotate|reflect)box"
    r"|math(?:accent|char)|scalerel|stretchto|savestack|ThisStyle|stackon|stackunder)"
)
ABSENT, PRESENT = r"\NoValue", r"\BooleanTrue"


class MacroArgument(NamedTuple):
    """How a macro takes one argument. The kinds are xparse's, and `x` is skipped punctuation."""

    kind: str = "m"  # m: required; o: in square brackets; g: in braces; t: a token; u: up to tokens
    texts: tuple[str, ...] = (ABSENT,)  # its default, or its tokens

    def taken(self, stream: Stream, line: int) -> list[Token] | None:
        if self.kind in "tx":
            found = all(stream.accept(text) for text in self.texts)
            return [Token(PRESENT if found else ABSENT, line)]
        if self.kind in "mu":
            return stream.argument() if self.kind == "m" else stream.up_to(self.texts)
        if self.kind == "o":
            given = stream.option()
        else:
            given = stream.argument() if stream.peek() == "{" else None
        is_default = given is None or (not given and self.texts[:1] == (r"\usedefault",))
        return [Token(t, line) for t in self.texts if t != r"\usedefault"] if is_default else given


@dataclass(frozen=True)
class Macro:
    body: tuple[str, ...]
    arguments: tuple[MacroArgument, ...] = ()


_STAR_AND_SIZE = (MacroArgument("t", ("*",)), MacroArgument("o"))


class Macros:
    def __init__(self) -> None:
        self.known: dict[str, Macro] = {}
        self.provided: dict[str, Macro] = {}  # by the packages that were loaded
        self.doubts = 0  # how many conditionals are open whose test could not be settled
        self._groups: list[dict[str, Macro | None]] = []  # what each will restore at its end
        self._everywhere = False
        self._reached: dict[str, set[str]] = {}
        self._spent = self._total = 0
        self._place = ("", 0)

    def meaning(self, name: str) -> Macro | None:
        return self.known.get(name) or self.provided.get(name)

    def load(self, package: str) -> None:
        self.provided |= _packages().get(package, {})

    def shapes_the_document(self, name: str) -> bool:
        """Whether prose must expand it. The rest may use conditionals that are not run here."""
        switches = (re.fullmatch(r"\\(\w+?)(?:true|false)", text) for text in self._reach(name))
        sets = any(switch and rf"\if{switch[1]}" in self.known for switch in switches)
        reach = self._reach(name)
        wanted = _MATHEMATICS if "@" in "".join(reach) else _STRUCTURE
        includes = name in self.provided and r"\input" in self.provided[name].body
        return sets or includes or self.defines(name) or not wanted.isdisjoint(reach)

    def defines(self, name: str) -> bool:
        """Whether it makes other macros, and without LaTeX's internals."""
        reach = self._reach(name)
        return not _DEFINING.isdisjoint(reach) and not any("@" in text for text in reach)

    def _reach(self, name: str) -> set[str]:
        """The tokens that a macro may expand to."""
        if name not in self._reached:
            found: set[str] = set()
            waiting = [name]
            while waiting:
                if macro := self.known.get(waiting.pop()):
                    waiting += set(macro.body) - found
                    found.update(macro.body)
            self._reached[name] = found
        return self._reached[name]

    def adopt(self, other: "Macros") -> None:
        self.provided |= other.provided
        for name, macro in other.known.items():
            self._put(name, macro)

    def open_group(self) -> None:
        self._groups.append({})

    def close_group(self) -> None:
        for name, macro in (self._groups.pop() if self._groups else {}).items():
            self._put(name, macro)

    def assign(self, name: str, macro: Macro, *, everywhere: bool = False) -> None:
        """Until the end of the group, unless it is global."""
        if everywhere or self._everywhere:
            for group in self._groups:
                group.pop(name, None)
        elif self._groups:
            self._groups[-1].setdefault(name, self.known.get(name))
        self._everywhere = False
        self._put(name, macro)

    def _put(self, name: str, macro: Macro | None) -> None:
        self._reached.clear()
        if macro is None:
            self.known.pop(name, None)
        else:
            self.known[name] = macro

    def _name(self, stream: Stream) -> str:
        """A command, as it is typed or as \\csname spells it."""
        stream.accept(r"\expandafter")
        if not stream.accept(r"\csname"):
            return stream.word()
        letters = self.expanded(stream.up_to((r"\endcsname",)) or [], self._place[0])
        return "\\" + joined(letters).strip()

    def define(self, command: str, stream: Stream) -> bool:
        """If `command` starts a definition or builds a command's name, carry that out."""
        if command == r"\global":
            stream.skip_spaces()
            sets = stream.peek().endswith(("true", "false"))
            self._everywhere = sets or stream.peek() in (r"\def", r"\edef", r"\let", r"\long")
        elif command == r"\expandafter":
            if stream.peek(1) == r"\fi":  # the idiom for a loop
                stream.push([stream.take(), stream.take()][::-1])
        elif command == r"\csname" and stream:
            line = stream.line
            stream.push([Token(command, line)])
            stream.push([Token(self._name(stream), line)])
        elif definer := _DEFINER.fullmatch(command):
            stream.accept("*")
            name = self._name(stream)
            macro = _with_options(stream, has_keys=any(definer.groups()))
            if "provide" not in command or name not in self.known:
                self._store(name, macro)
        elif command in (r"\newenvironment", r"\renewenvironment"):
            stream.accept("*")
            name = stream.word()
            self._store(rf"\begin {name}", _with_options(stream))
            self._store(rf"\end {name}", Macro(_texts(stream.argument())))
        elif command in (r"\def", r"\gdef", r"\edef", r"\xdef"):
            self._everywhere |= command in (r"\gdef", r"\xdef")
            name, macro = self._name(stream), _with_parameters(stream)
            if macro is not None and command in (r"\edef", r"\xdef"):
                body = self.expanded([Token(text, 0) for text in macro.body], "")
                macro = replace(macro, body=_texts(body))
            self._store(name, macro)
        elif command == r"\let":
            name = self._name(stream)
            stream.accept("=")
            other = self._name(stream)
            self._store(name, self.meaning(other) or _as_in_latex(other))
        elif command == r"\DeclareMathOperator":
            stream.accept("*")
            name = self._name(stream)
            self._store(name, Macro((r"\operatorname", "{", *_texts(stream.argument()), "}")))
        elif command == r"\DeclareMathAlphabet":
            self._store(name := stream.word(), _as_a_font(name))
        elif command.startswith(r"\DeclarePairedDelimiter"):
            self._store(stream.word(), _with_delimiters(stream, command))
        elif _DOCUMENT_COMMAND.fullmatch(command):
            self._store(stream.word(), _with_specification(stream))
        else:
            return False
        return True

    def _store(self, name: str, macro: Macro | None) -> None:
        """A definition that is not understood leaves the name as LaTeX has it, or unknown."""
        if name in signs.FIXED or not name.startswith("\\"):
            return
        if macro and "@" in "".join(macro.body) and (name in signs.KNOWN or name in self.provided):
            return  # TeX's internals restyle it, as in a copy of bm.sty
        if self.doubts and self.known.get(name, macro) != macro:
            macro = None  # it depends on which branch TeX takes
        if macro and any(map(_DRAWING.fullmatch, macro.body)):
            is_an_accent = len(macro.arguments) == 1 and name not in signs.SYNONYMS
            macro = _as_a_font(name) if is_an_accent else None
        self.assign(name, macro or _as_in_latex(name))

    def expand(self, token: Token, stream: Stream, file: str) -> None:
        """Replace a known macro and its arguments by its body."""
        macro = self.known.get(token.text) or self.provided[token.text]
        taken = [(own.kind, own.taken(stream, token.line)) for own in macro.arguments]
        arguments = [tokens for kind, tokens in taken if kind != "x"]
        body, texts = [], iter(macro.body)
        for text in texts:
            number = next(texts, "") if text == "#" else ""
            if number.isdecimal() and 0 < int(number) <= len(arguments):
                argument = arguments[int(number) - 1]
                body += [Token(f"{token.text} ?", token.line)] if argument is None else argument
            else:
                body.append(Token(text, token.line))
            if len(body) > limits.EXPANSION_TOKENS:
                break
        if file != self._place[0] or token.line > self._place[1]:
            self._place, self._spent = (file, token.line), 0
        self._spent += len(body) + 1
        self._total += len(body) + 1
        here = self._spent > limits.EXPANSION_TOKENS
        if here and "@" in "".join(self._reach(token.text)):
            # A package's loop ends by a test that is not run here, so the macro is given up.
            self._put(token.text, _as_in_latex(token.text))
            body, self._spent = [token], 0
        elif here or self._total > limits.TOTAL_EXPANSION_TOKENS:
            limit = limits.EXPANSION_TOKENS if here else limits.TOTAL_EXPANSION_TOKENS
            raise DerivationError(
                f"the macro {token.text} expands past the limit of {limit} tokens; "
                "is it defined in terms of itself?",
                f"{file}:{token.line}",
            )
        stream.push(body)

    def expanded(self, tokens: list[Token], file: str) -> list[Token]:
        stream, found = Stream(tokens), []
        while stream:
            token = stream.take()
            if self.meaning(token.text):
                self.expand(token, stream, file)
            else:
                found.append(token)
        return found


def _as_in_latex(name: str) -> Macro:
    """With a space after it, a name is not expanded again."""
    return Macro((f"{name} ",))


def _as_a_font(name: str) -> Macro:
    """One that makes another symbol of its argument."""
    return _as_in_latex(name if "math" in name else rf"\math{name[1:]}")


@cache
def _packages() -> dict[str, dict[str, Macro]]:
    """The macros of packages.tex, by package. The first are "LaTeX"'s."""
    text = Path(__file__).with_name("packages.tex").read_text(encoding="utf-8")
    parts = ["LaTeX", *re.split(r"(?m)^% package (.*)", text)]
    found: dict[str, dict[str, Macro]] = {}
    for names, part in zip(parts[::2], parts[1::2], strict=True):
        macros, stream = Macros(), Stream(tokenise(re.sub("%.*", "", part), package=True))
        macros.provided = found.get("LaTeX", {})
        while stream:
            macros.define(stream.take().text, stream)
        found |= dict.fromkeys(names.split(), macros.known)
    return found


def _texts(tokens: list[Token] | None) -> tuple[str, ...]:
    return tuple(token.text for token in tokens or ())


def _with_parameters(stream: Stream) -> Macro | None:
    """The parameter text and the body of a \\def."""
    delimiters: list[tuple[str, ...]] = [()]
    stream.skip_spaces()
    while stream and stream.peek() not in ("{", PARAGRAPH):
        text = stream.take().text
        if text == "#" and stream.peek() == str(len(delimiters)):
            stream.take()
            delimiters.append(())
        elif text not in SPACES:
            delimiters[-1] += (text,)
    body = stream.argument()
    if body is None or any("#" in delimiter for delimiter in delimiters):
        return None
    first, *ends = delimiters
    arguments = [MacroArgument("u", end) if end else MacroArgument() for end in ends]
    return Macro(_texts(body), (*[MacroArgument("x", first)] * bool(first), *arguments))


def _with_options(stream: Stream, has_keys: bool = False) -> Macro | None:
    """With keys, as in the xargs package, any argument may have a default: [1=a, 3=b]."""
    count, default = joined(stream.option() or []).strip() or "0", stream.option()
    body = stream.argument()
    if body is None or count not in set("0123456789"):
        return None
    defaults = {} if default is None or has_keys else {"1": _texts(default)}
    keys = Stream([*default, Token(",", 0)] if default and has_keys else [])
    mark = (r"\usedefault",) * ("usedefault" in _texts(default))
    while (entry := keys.up_to((",",))) is not None:
        key, *rest = _texts([token for token in entry if token.text not in SPACES]) or ("",)
        defaults[key] = (*mark, *rest[1:])
    places = map(str, range(1, int(count) + 1))
    arguments = (
        MacroArgument("o", defaults[k]) if k in defaults else MacroArgument() for k in places
    )
    return Macro(_texts(body), tuple(arguments))


def _with_specification(stream: Stream) -> Macro | None:
    """As in xparse."""
    kinds, arguments = Stream(stream.argument() or []), []
    body = _texts(stream.argument())
    while kind := kinds.word():
        if kind in ("m", "o", "g"):
            arguments.append(MacroArgument(kind))
        elif kind in ("O", "G", "t", "s"):
            texts = ("*",) if kind == "s" else _texts(kinds.argument())
            arguments.append(MacroArgument(kind.lower().replace("s", "t"), texts))
        elif kind not in ("+", "!"):
            return None
    return Macro(body, tuple(arguments))


def _with_delimiters(stream: Stream, command: str) -> Macro:
    """As in mathtools. Its star and its size change nothing here."""
    count = joined(stream.option() or []) if command.endswith(("X", "PP")) else "1"
    before = _texts(stream.argument()) if command.endswith("PP") else ()
    left, right = stream.word(), stream.word()
    after = _texts(stream.argument()) if command.endswith("PP") else ()
    inside = _texts(stream.argument()) if command.endswith(("X", "PP")) else ("#", "1")
    texts = (*before, r"\left", left, *inside, r"\right", right, *after)
    body = (
        str(int(text) + len(_STAR_AND_SIZE)) if last == "#" and text.isdecimal() else text
        for last, text in zip(("", *texts), texts, strict=False)
    )
    arguments = [MacroArgument()] * (int(count) if count.isdecimal() else 0)
    return Macro(tuple(body), (*_STAR_AND_SIZE, *arguments))

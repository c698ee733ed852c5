"""An author's macros, expanded by plain substitution within a budget."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from derive.audit import limits
from derive.audit.source import signs
from derive.audit.source.tokens import PARAGRAPH, Token
from derive.core.errors import DerivationError

SPACES = (" ", "\n")
_LONGEST_OPTION = 200
_DEFINER = re.compile(
    r"\\(?:(?:re)?new|provide|declare)(?:math)?command(x?)|\\DeclareRobustCommand(x?)"
)
_DOCUMENT_COMMAND = re.compile(r"\\(?:New|Renew|Declare|Provide)(?:Expandable)?DocumentCommand")
_STRUCTURE = {
    *("$", r"\[", r"\]", r"\(", r"\)", r"\begin", r"\end", r"\ensuremath", r"\input", r"\include"),
    *signs.REFERENCES,
}
_DEFINING = {r"\newcommand", r"\renewcommand", r"\DeclareMathOperator", r"\csname"}
# A macro that draws its own glyph is known by its name only.
_DRAWING = {r"\mathpalette", r"\ooalign", r"\vcenter", r"\tikz"}
ABSENT, PRESENT = r"\NoValue", r"\BooleanTrue"


class Stream:
    """Tokens to be read, onto whose front an expansion can be put."""

    def __init__(self, tokens: list[Token]) -> None:
        self._rest = tokens[::-1]

    def __bool__(self) -> bool:
        return bool(self._rest)

    @property
    def line(self) -> int:
        return self._rest[-1].line if self._rest else 0

    def take(self) -> Token:
        return self._rest.pop()

    def push(self, tokens: list[Token]) -> None:
        self._rest += reversed(tokens)

    def peek(self, ahead: int = 0) -> str:
        return self._rest[-1 - ahead].text if ahead < len(self._rest) else ""

    def skip_spaces(self) -> None:
        while self.peek() in SPACES:
            self.take()

    def accept(self, text: str) -> bool:
        """Take `text` if it comes next, after any spaces."""
        ahead = 0
        while self.peek(ahead) in SPACES:
            ahead += 1
        if self.peek(ahead) != text:
            return False
        del self._rest[-1 - ahead :]
        return True

    def argument(self) -> list[Token] | None:
        """One character or command, or what is in braces. None if there is neither."""
        self.skip_spaces()
        if self.accept("{"):
            return self._until("{", "}")
        if self.peek() in ("", "}", "$", "&", "^", "_", "\\\\", PARAGRAPH):
            return None
        token = self.take()
        if token.text.isalpha() and len(token.text) > 1:
            self.push([Token(token.text[1:], token.line)])
            return [Token(token.text[0], token.line)]
        return [token]

    def option(self) -> list[Token] | None:
        return self._until("[", "]") if self.accept("[") else None

    def up_to(self, delimiter: tuple[str, ...]) -> list[Token] | None:
        """What comes before the delimiter, outside braces. The delimiter is taken too."""
        depth = 0
        for k in range(min(len(self._rest), _LONGEST_OPTION)):
            if not depth and all(self.peek(k + j) == text for j, text in enumerate(delimiter)):
                return [self.take() for _ in range(k + len(delimiter))][:k]
            depth += (self.peek(k) == "{") - (self.peek(k) == "}")
        return None

    def word(self) -> str:
        return joined(self.argument() or []).strip()

    def _until(self, opener: str, closer: str) -> list[Token] | None:
        depth = 0
        longest = limits.EQUATION_TOKENS if opener == "{" else _LONGEST_OPTION
        for k in range(min(len(self._rest), longest)):
            text = self._rest[-1 - k].text
            if text == closer and not depth:
                inside = self._rest[len(self._rest) - k :][::-1]
                del self._rest[-1 - k :]
                return inside
            if text == PARAGRAPH and opener == "[":
                break
            depth += (text == "{") - (text == "}")
        self.push([Token(opener, self.line)])
        return None


def joined(tokens: list[Token]) -> str:
    return "".join(token.text for token in tokens)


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
        self.doubts = 0  # how many conditionals are open whose test could not be settled
        self._groups: list[dict[str, Macro | None]] = []  # what each will restore at its end
        self._everywhere = False
        self._reached: dict[str, set[str]] = {}
        self._spent = self._total = 0
        self._place = ("", 0)

    def shapes_the_document(self, name: str) -> bool:
        """Whether prose must expand it. The rest may use conditionals that are not run here."""
        switches = (re.fullmatch(r"\\(\w+?)(?:true|false)", text) for text in self._reach(name))
        sets = any(switch and rf"\if{switch[1]}" in self.known for switch in switches)
        return sets or self.defines(name) or not _STRUCTURE.isdisjoint(self._reach(name))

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
            self._store(name, self.known.get(other, Macro((f"{other} ",))))
        elif command == r"\DeclareMathOperator":
            stream.accept("*")
            name = self._name(stream)
            self._store(name, Macro((r"\operatorname", "{", *_texts(stream.argument()), "}")))
        elif command.startswith(r"\DeclarePairedDelimiter"):
            self._store(stream.word(), _with_delimiters(stream, command))
        elif _DOCUMENT_COMMAND.fullmatch(command):
            self._store(stream.word(), _with_specification(stream))
        else:
            return False
        return True

    def _store(self, name: str, macro: Macro | None) -> None:
        """A definition that is not understood leaves the name unknown."""
        if name in signs.FIXED or not name.startswith("\\"):
            return
        if self.doubts and self.known.get(name, macro) != macro:
            macro = None  # it depends on which branch TeX takes
        if macro and not _DRAWING.isdisjoint(macro.body):
            macro = None
        self.assign(name, macro or Macro((f"{name} ?",)))

    def expand(self, token: Token, stream: Stream, file: str) -> None:
        """Replace a known macro and its arguments by its body."""
        macro = self.known[token.text]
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
        if self._spent > limits.EXPANSION_TOKENS or self._total > limits.TOTAL_EXPANSION_TOKENS:
            here = self._spent > limits.EXPANSION_TOKENS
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
            if token.text in self.known:
                self.expand(token, stream, file)
            else:
                found.append(token)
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

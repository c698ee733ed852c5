"""An author's macros, expanded by plain substitution within a budget."""

import re
from dataclasses import dataclass, replace

from derive.audit import limits
from derive.audit.source import signs
from derive.audit.source.tokens import PARAGRAPH, Token
from derive.core.errors import DerivationError

SPACES = (" ", "\n")
_LONGEST_OPTION = 200
_COMMANDS = (r"\newcommand", r"\renewcommand", r"\providecommand", r"\DeclareRobustCommand")
_DOCUMENT_COMMANDS = (r"\NewDocumentCommand", r"\RenewDocumentCommand", r"\DeclareDocumentCommand")
_STRUCTURE = {
    *("$", r"\[", r"\]", r"\(", r"\)", r"\begin", r"\end", r"\ensuremath", r"\input", r"\include"),
    *(r"\newcommand", r"\renewcommand"),
}


class Stream:
    """Tokens to be read, onto whose front an expansion can be put."""

    def __init__(self, tokens: list[Token]) -> None:
        self._rest = tokens[::-1]

    def __bool__(self) -> bool:
        return bool(self._rest)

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
        self.push([Token(opener, self._rest[-1].line if self._rest else 0)])
        return None


def joined(tokens: list[Token]) -> str:
    return "".join(token.text for token in tokens)


@dataclass(frozen=True)
class Macro:
    body: tuple[str, ...]
    count: int = 0
    default: tuple[str, ...] | None = None  # of the first argument, if that is optional
    starred: bool = False
    # For a \def: what comes before the first argument, and what ends each argument.
    delimiters: tuple[tuple[str, ...], ...] = ()


class Macros:
    def __init__(self) -> None:
        self.known: dict[str, Macro] = {}
        self.doubts = 0  # how many conditionals are open whose test could not be settled
        self._groups: list[dict[str, Macro | None]] = []  # what each will restore at its end
        self._everywhere = False
        self._structural: set[str] = set()
        self._spent = self._total = 0
        self._place = ("", 0)

    def shapes_the_document(self, name: str) -> bool:
        """Whether prose must expand it. The rest may use conditionals that are not run here."""
        return name in self._structural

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
        self._structural.discard(name)
        if macro is None:
            self.known.pop(name, None)
            return
        self.known[name] = macro
        if any(self._is_structure(text) for text in macro.body):
            self._structural.add(name)

    def _is_structure(self, text: str) -> bool:
        switch = re.fullmatch(r"\\(\w+?)(?:true|false)", text)
        sets = switch is not None and rf"\if{switch[1]}" in self.known
        return sets or text in _STRUCTURE or text in self._structural

    def define(self, command: str, stream: Stream) -> bool:
        """If `command` starts a definition, take the definition from the stream."""
        if command == r"\global":
            stream.skip_spaces()
            sets = stream.peek().endswith(("true", "false"))
            self._everywhere = sets or stream.peek() in (r"\def", r"\edef", r"\let", r"\long")
            return True
        if command in _COMMANDS:
            stream.accept("*")
            name = stream.word()
            macro = _with_options(stream)
            if command != r"\providecommand" or name not in self.known:
                self._store(name, macro)
        elif command in (r"\newenvironment", r"\renewenvironment"):
            stream.accept("*")
            name = stream.word()
            self._store(rf"\begin {name}", _with_options(stream))
            self._store(rf"\end {name}", Macro(_texts(stream.argument())))
        elif command in (r"\def", r"\gdef", r"\edef", r"\xdef"):
            self._everywhere |= command in (r"\gdef", r"\xdef")
            name, macro = stream.word(), _with_parameters(stream)
            if macro is not None and command in (r"\edef", r"\xdef"):
                body = self.expanded([Token(text, 0) for text in macro.body], "")
                macro = replace(macro, body=_texts(body))
            self._store(name, macro)
        elif command == r"\let":
            name = stream.word()
            stream.accept("=")
            other = stream.word()
            self._store(name, self.known.get(other, Macro((f"{other} ",))))
        elif command == r"\DeclareMathOperator":
            stream.accept("*")
            name = stream.word()
            self._store(name, Macro((r"\operatorname", "{", *_texts(stream.argument()), "}")))
        elif command == r"\DeclarePairedDelimiter":
            name, left, right = stream.word(), stream.word(), stream.word()
            self._store(name, Macro((r"\left", left, "#", "1", r"\right", right), 1, starred=True))
        elif command in _DOCUMENT_COMMANDS:
            name, kinds = stream.word(), "".join(stream.word().split())
            macro = Macro(_texts(stream.argument()), len(kinds))
            self._store(name, macro if set(kinds) <= {"m"} else None)
        else:
            return False
        return True

    def _store(self, name: str, macro: Macro | None) -> None:
        """A definition that is not understood leaves the name unknown."""
        if name in signs.FIXED or not name.startswith("\\"):
            return
        if self.doubts and self.known.get(name, macro) != macro:
            macro = None  # it depends on which branch TeX takes
        self.assign(name, macro or Macro((f"{name} ?",)))

    def expand(self, token: Token, stream: Stream, file: str) -> None:
        """Replace a known macro and its arguments by its body."""
        macro = self.known[token.text]
        if macro.starred:
            stream.accept("*")
            stream.option()
        arguments: list[list[Token] | None] = []
        if macro.default is not None:
            given = stream.option()
            arguments.append(
                [Token(t, token.line) for t in macro.default] if given is None else given
            )
        if macro.delimiters:
            first, *ends = macro.delimiters
            opened = all(stream.accept(text) for text in first)
            arguments = [
                (stream.up_to(end) if end else stream.argument()) if opened else None
                for end in ends
            ]
        arguments += [stream.argument() for _ in range(macro.count - len(arguments))]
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
    own = tuple(delimiters) if any(delimiters) else ()
    return Macro(_texts(body), len(delimiters) - 1, delimiters=own)


def _with_options(stream: Stream) -> Macro | None:
    count, default = joined(stream.option() or []).strip() or "0", stream.option()
    body = stream.argument()
    if body is None or count not in set("0123456789"):
        return None
    return Macro(_texts(body), int(count), None if default is None else _texts(default))

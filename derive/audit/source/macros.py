"""An author's macros, expanded by plain substitution within a budget."""

from dataclasses import dataclass

from derive.audit import limits
from derive.audit.source import signs
from derive.audit.source.tokens import PARAGRAPH, Token
from derive.core.errors import DerivationError

SPACES = (" ", "\n")
_LONGEST_OPTION = 200
_COMMANDS = (r"\newcommand", r"\renewcommand", r"\providecommand", r"\DeclareRobustCommand")
_DOCUMENT_COMMANDS = (r"\NewDocumentCommand", r"\RenewDocumentCommand", r"\DeclareDocumentCommand")
_STRUCTURE = {"$", r"\[", r"\]", r"\(", r"\)", r"\begin", r"\ensuremath", r"\input", r"\include"}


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


class Macros:
    def __init__(self) -> None:
        self.known: dict[str, Macro] = {}
        self._structural: set[str] = set()
        self._spent = self._total = 0
        self._place = ("", 0)

    def shapes_the_document(self, name: str) -> bool:
        """Whether prose must expand it. The rest may use conditionals that are not run here."""
        return name in self._structural

    def define(self, command: str, stream: Stream) -> bool:
        """If `command` starts a definition, take the definition from the stream."""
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
            name, head = stream.word(), ""
            while stream and stream.peek() not in ("{", PARAGRAPH):
                head += stream.take().text.strip()
            macro = Macro(_texts(stream.argument()), head.count("#"))
            plain = head == "".join(f"#{k + 1}" for k in range(macro.count))
            self._store(name, macro if plain else None)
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
        if name in signs.FIXED:
            return
        self._structural.discard(name)
        if macro is None:
            self.known[name] = Macro((f"{name} ?",))
        elif name.startswith("\\"):
            self.known[name] = macro
            if any(text in _STRUCTURE or text in self._structural for text in macro.body):
                self._structural.add(name)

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


def _with_options(stream: Stream) -> Macro | None:
    count, default = joined(stream.option() or []).strip() or "0", stream.option()
    body = stream.argument()
    if body is None or count not in set("0123456789"):
        return None
    return Macro(_texts(body), int(count), None if default is None else _texts(default))

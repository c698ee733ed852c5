"""Turns tokens into a row of glyphs."""

import itertools
import re
from dataclasses import replace

from derive.audit import limits
from derive.audit.limits import Unreadable
from derive.audit.source import signs
from derive.audit.source.tokens import SPACES, Stream, Token, joined
from derive.audit.syntax.atoms import IN_WORDS, Glyph, Row, show
from derive.audit.syntax.trees import bold

_OTHER_FONT = re.compile(r"\\[a-z]*math[A-Za-z]+")
_TAKE_ARGUMENTS = {*signs.FONTS, *signs.ACCENTS, *signs.TEXTS, r"\frac", r"\sqrt"}
_BIG = (r"\sum", r"\prod")
_POINTS = {"pt": 1, "mm": 2.8, "ex": 4.3, "em": 10, "cm": 28, "in": 72}


def build(tokens: list[Token], depth: int = 0) -> Row:
    if depth > limits.NESTING:
        raise Unreadable(f"it is nested deeper than the limit of {limits.NESTING}")
    return _RowBuilder(tokens, depth).row()


class _RowBuilder:
    def __init__(self, tokens: list[Token], depth: int) -> None:
        self.stream, self.depth = Stream(tokens), depth
        self.atoms: list[Glyph] = []
        self.group: Row | None = None  # what the last braces held, while a script may follow
        self.token = Token("", 0)
        self.is_spaced = False  # whether a space was typed before the token

    def row(self) -> Row:
        spaces = 0
        while self.stream:
            self.is_spaced = self.token.text.isspace()
            self.token = self.stream.take()
            text = self.token.text.rstrip(" ")  # a space keeps a command from being expanded
            text = signs.SYNONYMS.get(text, text)
            if self.token.text.isspace():
                continue
            spaces = spaces + 1 if text in ("~", r"\;", "\\") else 0
            if spaces == 3:  # a wide gap, made by hand
                self._add("sign", r"\quad")
            if text in signs.IGNORED:
                continue
            if text in signs.KERNS:
                while re.fullmatch(r"[-+.\d ]|pt|mu|em|ex|mm|cm", self.stream.peek()):
                    if self.stream.take().text.isalpha():
                        break
                continue
            if text in ("^", "_", "'"):
                self._script(text)
            else:
                self.group = None
                self._atom(text)
        over = [k for k, atom in enumerate(self.atoms) if atom.is_sign(r"\over", r"\choose")]
        if len(over) == 1:
            parts = (tuple(self.atoms[: over[0]]), tuple(self.atoms[over[0] + 1 :]))
            kind = "frac" if self.atoms[over[0]].text == r"\over" else "binom"
            return (self._new(kind, f"\\{kind}", *parts),)
        return _with_moments_joined(self.atoms)

    def _new(self, kind: str, text: str, *parts: Row) -> Glyph:
        lines = [
            self.token.line,
            *(n for part in parts for a in part for n in (a.line, a.end_line)),
        ]
        return Glyph(kind, text, parts, line=min(lines), end_line=max(lines))

    def _add(self, kind: str, text: str, *parts: Row) -> None:
        self.atoms.append(self._new(kind, text, *parts))

    def _tokens(self) -> list[Token]:
        tokens = self.stream.argument()
        if tokens is None:
            raise Unreadable(f"{self.token.text} lacks an argument, or a brace is not closed")
        command = signs.SYNONYMS.get(tokens[0].text, tokens[0].text) if len(tokens) == 1 else ""
        if command in _TAKE_ARGUMENTS:
            for _ in range(1 + (command == r"\frac")):  # as in x_\text{in}
                inside = self.stream.argument() or []
                tokens += [Token("{", self.token.line), *inside, Token("}", self.token.line)]
        return tokens

    def _argument(self) -> Row:
        return build(self._tokens(), self.depth + 1)

    def _atom(self, text: str) -> None:
        stream = self.stream
        if text == "{" and self._is_in_a_number():
            stream.take(), stream.take()
            self._number(",")
        elif text == "," and self._is_before_a_digit():
            self.atoms.append(replace(self._new("sign", ","), is_tight=True))
        elif text == "{":
            is_a_script = stream.peek() in ("_", "^") and bool(self.atoms)  # as in r{_0}
            stream.push([self.token])
            stream.push(self._tokens()) if is_a_script else self._splice(self._argument())
        elif text == "}":
            raise Unreadable("a } closes nothing")
        elif text.isascii() and text.isalpha():
            self._letters(text)
        elif text.isascii() and (text.isdigit() or (text == "." and stream.peek().isdigit())):
            self._number(text)
        elif text == "#":
            self._add("sign", text + stream.word())
        elif text in signs.SIZES:
            self._sized(text)
        elif text == "\\\\":
            if stream.peek() == "*":
                stream.take()
            if stream.peek() == "[":
                stream.option()
            self._add("sign", text)
        elif text == "=" and self.atoms and self.atoms[-1].is_sign(":"):
            self.atoms[-1] = self._new("sign", ":=")
        elif text == "!" and stream.peek() == "=" and not self._may_take_a_factorial():
            stream.take()
            self._add("sign", r"\ne")
        elif text == "." == stream.peek():
            while stream.peek() == ".":
                stream.take()
            self._add("sign", r"\dots")
        elif text == "=" and self.atoms and self.atoms[-1].is_sign("<", ">", r"\not", "="):
            before = self.atoms.pop().text
            self._add("sign", {"<": r"\le", ">": r"\ge", "=": "="}.get(before, r"\ne"))
        elif text == r"\in" and self.atoms and self.atoms[-1].is_sign(r"\not"):
            self.atoms[-1] = self._new("sign", r"\notin")
        elif text == ":" and self.atoms and self.atoms[-1].is_sign("="):
            self.atoms[-1] = self._new("sign", "=:")
        elif self.token.text == r"\star" and self.atoms and self.stream:
            self._add("sign", r"\star")
        elif text in (r"\iint", r"\iiint"):
            for _ in range(text.count("i")):
                self._add("sign", r"\int")
        elif self.token.text == r"\times":
            self.atoms.append(replace(self._new("sign", text), typed=r"\times"))
        elif text in signs.SIGNS or text == r"\#":
            self._add("sign", text)
        elif text.startswith("\\"):
            self._command(text)
        else:
            self._add("name" if text.isalpha() else "sign", text)

    def _may_take_a_factorial(self) -> bool:
        """As n does in n!=6, and i does not in i!=j."""
        last = self.atoms[-1] if self.atoms and not self.is_spaced else None
        return last is not None and (last.kind != "name" or last.text in ("n", "k", "m", "N"))

    def _is_before_a_digit(self, ahead: int = 0) -> bool:
        last = self.atoms[-1] if self.atoms else None
        after_one = last is not None and last.kind == "number" and last.is_bare
        return after_one and self.stream.peek(ahead).isdecimal()

    def _is_in_a_number(self) -> bool:
        """As the brace of 0{,}5 is."""
        return self.stream.peek() + self.stream.peek(1) == ",}" and self._is_before_a_digit(2)

    def _letters(self, text: str) -> None:
        while self.stream.peek() == r"\_" and self.stream.peek(1).isalnum():
            text += self.stream.take().text[1] + self.stream.take().text
        if (text + "".join(map(self.stream.peek, range(3)))) == "s.t.":
            self.stream.up_to((".", "t", "."))
            self._add("text", "s.t.")
        elif "_" in text or text in (*signs.PLAIN_FUNCTIONS, "if", "for", "otherwise"):
            self._add("word", text)
        else:
            self.atoms += [replace(self._new("name", c), follows=k > 0) for k, c in enumerate(text)]

    def _number(self, text: str) -> None:
        last = self.atoms[-1] if self.atoms else None
        if last and last.kind == "number" and last.is_bare:
            text = self.atoms.pop().text + text
        if len(text) > limits.DIGITS:
            raise Unreadable(f"a number is longer than the limit of {limits.DIGITS} digits")
        self._add("number", text)

    def _sized(self, size: str) -> None:
        text = self.stream.word()
        text = signs.SYNONYMS.get(text, text)
        opens, closes = size == r"\left" or size[-1] == "l", size == r"\right" or size[-1] == "r"
        if text in signs.SIDED and (opens or closes):
            text = signs.SIDED[text][closes]
        elif size == r"\middle":
            text = r"\mid" if text == "|" else text
        if text:
            self._add("sign", text)

    def _command(self, text: str) -> None:
        stream = self.stream
        if text == r"\ref":
            self._add("text", "(ref)")
        elif text in signs.DROPPED:
            stream.accept("*")
            stream.option()
            argument = self._tokens()
            if text == r"\hspace" and _is_wide(joined(argument)):
                self._add("sign", r"\quad")
        elif text in signs.WRAPPERS:
            stream.option()
            others = [self._tokens() for _ in range(signs.WRAPPERS[text])]
            row = build([t for t in self._tokens() if t.text != "$"], self.depth + 1)
            if text in (r"\overset", r"\underset", r"\stackrel"):
                row = self._annotated(row, others[0], is_below=text == r"\underset")
            self._splice(_as_operator(row) if text == r"\mathop" else row)
        elif text in (r"\underbrace", r"\overbrace"):
            self.atoms += self._argument()
            if stream.accept("_" if text == r"\underbrace" else "^"):
                self._tokens()
        elif text in (r"\frac", r"\binom"):
            self._add(text[1:], text, self._argument(), self._argument())
        elif text == r"\sqrt":
            degree = stream.option()
            self._add(
                "root", text, self._argument(), *[build(degree, self.depth + 1)] if degree else []
            )
        elif text.endswith("label") and stream.peek() == "{":  # as \eqlabel does
            self._add("label", stream.word())
        elif text in (r"\intertext", r"\shortintertext"):
            self._tokens()
            self._add("sign", "\\\\")
        elif text in signs.TEXTS:
            self._text(self._tokens(), bold=text == r"\textbf")
        elif text in signs.FONTS or text in signs.ACCENTS:
            stream.accept("*")
            row = _styled(self._argument(), text)
            self.atoms += _as_operator(row) if text == r"\operatorname" else row
        elif text == r"\accentset" or (_OTHER_FONT.fullmatch(text) and text not in signs.LETTERS):
            mark = f"{{{joined(self._tokens())}}}" if text == r"\accentset" else ""
            self.atoms += _styled(self._argument(), text + mark)
        elif text in signs.SWITCHES:
            rest = [stream.take() for _ in iter(lambda: bool(stream), False)]
            self.atoms += _styled(build(rest, self.depth + 1), signs.SWITCHES[text])
        elif text.startswith(r"\begin "):
            self._environment(text.removeprefix(r"\begin "))
        elif text[1:] in signs.OPERATOR_WORDS:
            self._add("word", text[1:])
        elif text in signs.LETTERS or text in signs.FOREIGN:
            self._add("name", text)
        else:
            self._unknown(text.removesuffix(" ?"))

    def _unknown(self, command: str) -> None:
        """With the braces after it. If they hold a phrase and end the row, it is a remark."""
        groups = []
        while self.stream.peek() == "{":
            groups.append(self._tokens())
        self.stream.skip_spaces()
        has_words = any(t.text.isalpha() and len(t.text) > 3 for own in groups for t in own)
        ends = self.stream.peek() in ("", "\\\\", r"\label", r"\nonumber") and self.depth < 2
        if not (has_words and ends):
            self._add("name", command, *(build(own, self.depth + 1) for own in groups))

    def _annotated(self, row: Row, note: list[Token], is_below: bool) -> Row:
        """Under an operator it is a range, and over a relation it is a reason."""
        if row and is_below and not row[-1].is_sign(*signs.RELATIONS, *signs.CLOSERS):
            if row[-1].kind == "word" or row[-1].is_sign(*_BIG) or "{E}" in row[-1].text:
                return (*row[:-1], replace(row[-1], sub=build(note, self.depth + 1)))
        words = re.sub(r"\\(?:text|math)\w*|[{}\s.$]", "", joined(note)) or "?"
        if re.search(r"def|triangle|Delta", words) and [atom.text for atom in row] == ["="]:
            return (replace(row[0], text=":="),)
        return tuple(replace(atom, note=words) for atom in row)

    def _splice(self, row: Row) -> None:
        """Braces are not seen in print, so they group nothing."""
        if row and row[0].kind == "number" and row[0].is_bare:
            self._number(row[0].text)
            self.atoms += row[1:]
        else:
            self.atoms += row
        self.group = row

    def _text(self, tokens: list[Token], bold: bool) -> None:
        cuts = [
            -1,
            *(k for k, t in enumerate(tokens) if t.text in ("$", r"\(", r"\)")),
            len(tokens),
        ]
        is_a_remark = len(cuts) > 2 and re.fullmatch(r"\s*\(.*\)\s*", joined(tokens), re.S)
        for k, (start, end) in enumerate(itertools.pairwise(cuts)):
            piece = tokens[start + 1 : end]
            if k % 2:
                self.atoms += build(piece, self.depth + 1)
                continue
            words = "".join(" " if t.text in (*SPACES, *signs.IGNORED) else t.text for t in piece)
            words = re.sub(r"\\(?:text\w\w|emph|normalfont|small|[a-z]+size|sc|rm|it)\b", "", words)
            words = " ".join(re.sub(r"[{}]", "", words).replace(r"\ref", "(ref)").split())
            if (len(words) == 1 and not (is_a_remark and words in "()")) or re.fullmatch(
                r"[\d.]+", words
            ):
                row = build([t for t in piece if t.text not in "{}"], self.depth + 1)
                self.atoms += _styled(row, r"\mathbf") if bold else row
            elif re.fullmatch(r"\w[\w ]*\(", words):  # as in \text{Risk(}h)
                self._add("word", words[:-1].strip())
                self._add("sign", "(")
            elif words:
                if "=" in words:
                    words = words.replace("=", " equals ")
                self._add("word" if words.isalpha() else "text", words)

    def _environment(self, name: str) -> None:
        stream, depth = self.stream, 1
        inside: list[Token] = []
        if name in ("array", "alignedat", "subarray") or name.startswith("alignat"):
            stream.option()
            stream.argument()
        elif re.match(r"\[(?:[tbclr]|\d?\.\d)\]", "".join(map(stream.peek, range(5)))):
            stream.option()
        while stream:
            token = stream.take()
            depth += (token.text == rf"\begin {name}") - (token.text == rf"\end {name}")
            if not depth:
                self._add("environment", name.rstrip("*"), build(inside, self.depth + 1))
                return
            inside.append(token)
        raise Unreadable(rf"\begin{{{name}}} is not closed")

    def _script(self, mark: str) -> None:
        script = (self._new("sign", "'"),) if mark == "'" else self._argument()
        if len(script) == 1 and script[0].is_sign("_") and script[0].sub:  # set lower still
            script = script[0].sub
        if not script:
            return
        slot, group = "sub" if mark == "_" else "sup", self.group
        if (
            group
            and any(atom.is_sign("+", "-", "/") for atom in group[1:])
            and not group[-1].is_sign(*signs.CLOSERS)
        ):
            raise Unreadable(
                f"{{{show(group)}}}{mark} is ambiguous: braces do not print, so use ( )"
            )
        if mark == "'" and all(atom.is_sign("'") for atom in self.atoms):  # as in x^{\prime}
            self.atoms += script
            return
        if not self.atoms:  # as in RMSE$_0 = 1$
            self._add("sign", mark) if self.depth else self._add("text", IN_WORDS)
        base = self.atoms.pop()
        taken: Row | None = getattr(base, slot)
        if taken is not None and slot == "sup" and all(atom.is_sign("'") for atom in taken):
            script = taken + script
        elif taken is not None and slot == "sub" and base.is_sign(*_BIG):
            script = (*taken, self._new("sign", ","), *script)  # a second line of its range
        elif taken is not None and group:
            del self.atoms[len(self.atoms) - len(group) + 1 :]
            self.atoms += [self._new("sign", "("), *group]
            base = self._new("sign", ")")
        elif taken is not None:
            raise Unreadable(f"{show((base,))} has a second {mark}")
        end_line = max(base.end_line, *(atom.end_line for atom in script))
        scripts = (script, base.sup) if slot == "sub" else (base.sub, script)
        self.atoms.append(replace(base, sub=scripts[0], sup=scripts[1], end_line=end_line))


def _with_moments_joined(atoms: list[Glyph]) -> Row:
    """Var and Cov are often set with only their first letter in another font."""
    for k in reversed(range(1, len(atoms))):
        if atoms[k].kind != "word" or not atoms[k - 1].is_bare:
            continue
        word = re.sub(r"\\math\w+|[{}]", "", atoms[k - 1].text + atoms[k].text)
        if word in ("Var", "Cov"):
            atoms[k - 1 : k + 1] = [replace(atoms[k], text=word)]
    return tuple(atoms)


def _as_operator(row: Row) -> Row:
    """An operator E is an expectation, even with no bracket after it."""
    return (replace(row[0], text=r"\mathbb{E}"),) if [a.text for a in row] == ["E"] else row


def _is_wide(length: str) -> bool:
    """As wide as a quad, or nearly."""
    match = re.fullmatch(r"\s*(\d*\.?\d+)\s*(\w\w)\s*", length)
    return match is not None and float(match[1]) * _POINTS.get(match[2], 0) >= 8


def _in_style(symbol: str, style: str) -> str:
    return bold(symbol) if style == r"\mathbf" and symbol != "1" else f"{style}{{{symbol}}}"


def _styled(row: Row, style: str) -> Row:
    """A font or an accent becomes part of each symbol's name."""
    letters = all(a.kind in ("name", "word", "number") or a.is_sign("-", "@") for a in row)
    if style in (r"\mathrm", r"\operatorname") or (style in signs.FONTS and show(row) == "KL"):
        word = "".join(atom.text for atom in row)
        if letters and len(row) > 1 and "\\" not in word and all(a.is_bare for a in row[:-1]):
            return (replace(row[-1], kind="word" if word.isalpha() else "text", text=word),)
        return row
    if style not in signs.FONTS and (len(row) != 1 or row[0].kind != "name"):
        lines = [atom.line for atom in row] or [0]
        return (Glyph("name", f"{style}{{{show(row)}}}", line=lines[0], end_line=lines[-1]),)
    return tuple(
        replace(atom, kind="name", text=_in_style(atom.text, style))
        if atom.kind in ("name", "word") or (atom.text == "1" and len(row) == 1)
        else atom
        for atom in row
    )

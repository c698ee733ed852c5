"""TeX's conditionals. Where a test cannot be settled, both branches are read, with doubt."""

import operator
import re

from derive.audit.source.macros import ABSENT, Macro, Macros
from derive.audit.source.tokens import SPACES, Stream, Token, joined

_PRIMITIVES = re.compile(
    r"\\if(?:|x|num|dim|odd|cat|case|eof|void|[hv]box|[hvm]mode|inner|true|false|defined|csname"
    r"|(?:pdf|xe|lua)tex|pdf|\w*@[\w@]*)"
)
_DECLARERS = {r"\newtoggle", r"\providetoggle", r"\newboolean", r"\provideboolean", r"\newbool"}
_SETTERS = {r"\settoggle", r"\setboolean", r"\setbool"}
_FIXED_SETTERS = {r"\toggletrue", r"\togglefalse", r"\booltrue", r"\boolfalse"}
# Commands that take a test and then two branches in braces.
_TWO_WAY = {
    *(r"\ifthenelse", r"\iftoggle", r"\ifbool", r"\IfFileExists", r"\ifdef", r"\ifundef"),
    *(r"\ifcsdef", r"\ifcsundef", r"\ifdefempty", r"\ifdefvoid", r"\ifstrequal"),
    *(r"\ifstrempty", r"\ifblank", r"\@ifundefined", r"\@ifpackageloaded", r"\@ifclassloaded"),
}
_ON_AN_ARGUMENT = re.compile(r"\\If(NoValue|Value|Boolean)(TF|T|F)")
_EQUAL = re.compile(r"\\(?:isempty|equal\s*\{(.*)\})\s*\{(.*)\}")
_NOTHING = (r"\relax", r"\empty", r"\@empty")
_COMPARISONS = {"<": operator.lt, "=": operator.eq, ">": operator.gt}
_TRUE, _FALSE, _UNSETTLED = r"\iftrue ", r"\iffalse ", r"\ifunsettled "


class Conditionals:
    """A switch is a macro that stands for \\iftrue or \\iffalse, so it ends with its group."""

    def __init__(self, macros: Macros) -> None:
        self.macros = macros
        self._open: list[bool] = []  # for each conditional, whether its test was settled

    def run(self, token: Token, stream: Stream, *, in_math: bool = False) -> bool:
        """If the token belongs to a conditional, carry it out. Raises EOFError if none ends it."""
        text = token.text
        if text[0] != "\\":
            return False
        if text == r"\newif":
            self._set(stream.word().removeprefix(r"\if"), False, new=True)
        elif text in _DECLARERS:
            self._set(stream.word(), False, new=True)
        elif text in _SETTERS:
            self._set(stream.word(), stream.word().lower() == "true")
        elif text in _FIXED_SETTERS:
            self._set(stream.word(), text.endswith("true"))
        elif text.endswith(("true", "false")) and self._is_switch(rf"\if{_switch_of(text)}"):
            self._set(_switch_of(text), text.endswith("true"))
        elif asked := _ON_AN_ARGUMENT.fullmatch(text):
            holds = (stream.word() == ABSENT) == (asked[1] == "NoValue")
            branches = {outcome: stream.argument() for outcome in asked[2]}
            stream.push(branches.get("T" if holds else "F") or [])
        elif text in (r"\@ifstar", r"\@ifnextchar"):
            mark = "*" if text == r"\@ifstar" else stream.word()
            yes, no = stream.argument() or [], stream.argument() or []
            is_next = stream.accept(mark)
            stream.push([*yes, *[Token(mark, token.line)] * (mark != "*")] if is_next else no)
        elif text == r"\in@":
            self._set("in@", stream.word() in stream.word(), new=True)
        elif text in _TWO_WAY:
            self._two_way(token, stream)
        elif text == r"\unless" and self._is_test(stream.peek()):
            outcome = self._test(stream.take().text, stream, in_math)
            self._enter(None if outcome is None else not outcome, stream)
        elif self._is_test(text):
            self._enter(self._test(text, stream, in_math), stream)
        elif text in (r"\else", r"\fi") and self._open:
            if text == r"\fi":
                self.macros.doubts -= not self._open.pop()
            elif self._open[-1]:
                self._open.pop()
                self._skip(stream, to_else=False)
            elif in_math:  # its two branches must not be read as a product
                stream.push([Token(r"\else ", token.line)])
        else:
            return False
        return True

    def _set(self, name: str, value: bool, *, new: bool = False) -> None:
        state = _UNSETTLED if self.macros.doubts and not new else _TRUE if value else _FALSE
        self.macros.assign(rf"\if{name}", Macro((state,)), everywhere=new)

    def _is_switch(self, text: str) -> bool:
        macro = self.macros.known.get(text)
        return macro is not None and macro.body in ((_TRUE,), (_FALSE,), (_UNSETTLED,))

    def _is_test(self, text: str) -> bool:
        return text == _UNSETTLED or self._is_switch(text) or bool(_PRIMITIVES.fullmatch(text))

    def _test(self, text: str, stream: Stream, in_math: bool) -> bool | None:
        known = self.macros.known
        text = (known[text].body[0] if self._is_switch(text) else text).strip()
        if text in (r"\iftrue", r"\iffalse"):
            return text == r"\iftrue"
        if text == r"\ifmmode":
            return in_math
        if text == r"\ifdefined":
            return stream.word() in known or None  # a package may have defined it
        if text == r"\ifx":
            own, name = _single(stream), _single(stream)
            if own == name or not (own.startswith("\\") and name.startswith("\\")):
                return own == name
            if (own in _NOTHING) != (name in _NOTHING) and not {own, name} & {*known}:
                return False
            first, second = known.get(own), known.get(name)
            if first is not None and (second is not None or "undefined" in name):
                return first == second
        if text == r"\ifnum":
            low, sign = self._number(stream), stream.peek()
            if low is not None and sign in _COMPARISONS and stream.accept(sign):
                high = self._number(stream)
                return None if high is None else _COMPARISONS[sign](low, high)
        if text == r"\if" and stream.peek() + stream.peek(1) == r"\relax\detokenize":
            stream.take(), stream.take()
            is_empty = not stream.word()
            return stream.accept(r"\relax") and is_empty
        if text == r"\if" and stream.peek().isdecimal():
            first_digit, other = stream.word(), stream.word()
            other = "".join(known[other].body) if other in known else other
            return first_digit == other if other.isdecimal() else None
        return None

    def _number(self, stream: Stream) -> int | None:
        sign = -1 if stream.accept("-") else 1
        stream.skip_spaces()
        digits = ""
        if stream.peek() in self.macros.known:
            digits = "".join(self.macros.known[stream.take().text].body)
        while stream.peek().isdecimal():
            digits += stream.take().text
        stream.skip_spaces()
        return sign * int(digits) if digits.isdecimal() and len(digits) < 10 else None

    def _enter(self, outcome: bool | None, stream: Stream) -> None:
        if outcome is not False or self._skip(stream, to_else=True):
            self._open.append(outcome is not None)
            self.macros.doubts += outcome is None

    def _skip(self, stream: Stream, *, to_else: bool) -> bool:
        """Pass over a branch that is not taken. True if an \\else ends it."""
        depth = 1
        while stream:
            text = stream.take().text
            if text in (r"\newif", r"\let"):
                stream.word()
            # A switch from a package that was not read looks like any other command.
            is_foreign = text not in (r"\iff", *_TWO_WAY) and stream.peek() in SPACES
            depth += self._is_test(text) or (text.startswith(r"\if") and is_foreign)
            depth -= text == r"\fi"
            if not depth or (to_else and depth == 1 and text == r"\else"):
                return bool(depth)
        raise EOFError

    def _two_way(self, token: Token, stream: Stream) -> None:
        test = joined(stream.argument() or []).strip()
        yes, no = stream.argument() or [], stream.argument() or []
        named = re.fullmatch(r"\\boolean\s*\{(\w+)\}", test)
        switch = rf"\if{named[1] if named else test}"
        opener = switch if self._is_switch(switch) else _UNSETTLED
        equal = _EQUAL.fullmatch(test)
        first, second = equal.groups("") if equal else (test, "")
        is_known = not (first and second and {first, second} & self.macros.known.keys())
        if (equal and is_known) or token.text in (r"\ifstrempty", r"\ifblank"):
            stream.push(yes if first == second else no)
            return
        start, middle, end = (Token(text, token.line) for text in (opener, r"\else", r"\fi"))
        stream.push([start, *yes, middle, *no, end])


def _single(stream: Stream) -> str:
    """The next token, even if it could not be an argument."""
    stream.skip_spaces()
    return stream.word() if stream.peek().isalpha() else stream.take().text if stream else ""


def _switch_of(setter: str) -> str:
    return setter[1:].removesuffix("true").removesuffix("false")

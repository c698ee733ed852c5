"""What the words and the chain around a link say of it."""

import re
from dataclasses import dataclass

from derive.audit.syntax.atoms import show
from derive.audit.syntax.fences import unpunctuated
from derive.audit.syntax.prose import SOLVING, Item
from derive.audit.syntax.statements import Statement

_DENIAL = re.compile(
    r"\b(?:wrong|incorrect\w*|false|mistake\w*|tempt\w+|nonsense|absurd|contradict\w+)\b"
    r"|(?:not|never|n't) (?:\w+ )?(?:true|the case|hold|have|mean|imply|follow|say|conclude)\b",
    re.IGNORECASE,
)
_THEN = re.compile(r"[\s,]*(?:then|so|(?:then )?we (?:get|have|obtain)|gives)[\s,:]*")
_ANEW = re.compile(
    r"\b(?:defin\w+|denot\w+|instead|another|alternativ\w+|similarly|likewise|or|case|modif\w+"
    r"|replac\w+|chang\w+|variant|version|now (?:consider|use|take|let))\b",
    re.IGNORECASE,
)
_WORKED = re.compile(
    r"\b(?:collect|simplif|substitut|expand|rearrang|rewrit|re-writ|combin|plug|insert|solv|cancel"
    r"|equivalent|(?:thus|hence|therefore|so|yields?|gives|becomes)\b)",
    re.IGNORECASE,
)
_QUALIFIED = re.compile(r"[\s,(]*(?:if|when|whenever|unless|provided|as long as)\b")
_OTHERWISE = re.compile(r"\b(?:otherwise|else(?:where)?)\b", re.IGNORECASE)
_SLOPE = re.compile(r"\w\^'|\\frac\{(?:d|\\partial)")


@dataclass(frozen=True)
class Setting:
    item: Item
    statement: Statement
    k: int
    is_step: bool  # a later link of a chain

    @property
    def sign(self) -> str:
        return self.statement.relations[self.k].text

    @property
    def has_a_reason(self) -> bool:
        """Over its sign, where it refers to something outside the link."""
        return bool(self.statement.relations[self.k].note)

    @property
    def is_denied(self) -> bool:
        span = self.item.span
        before, after = re.split(r"[.?!]\s", span.before)[-1], re.split(r"[.?!\n]", span.after)[0]
        return bool(_DENIAL.search(before) or _DENIAL.search(after[:40]))

    @property
    def follows_a_proportion(self) -> bool:
        earlier = self.statement.relations[: self.k]
        return self.sign == "=" and any(relation.text == r"\propto" for relation in earlier)

    @property
    def is_posed(self) -> bool:
        """Whether it is supposed, solved or defined, and so not claimed."""
        item, statement = self.item, self.statement
        if self.sign in (":=", "=:") or statement.relations[self.k].note in ("!", "?", "set"):
            return True
        texts = [token.text for token in item.span.tokens]
        if self.k and "otherwise" in texts and r"\begin cases" not in texts:
            return True  # its rows are cases, and no chain
        is_supposed = item.is_conditional or item.is_defining or SOLVING.search(item.before)
        is_solved = len(statement.relations) == 1 and statement.is_implied
        return not self.is_step and bool(is_supposed or (is_solved and not self._is_a_slope))

    @property
    def _is_a_slope(self) -> bool:
        """As the second part of f(x) = ... ⇒ f'(x) = ... is."""
        first = next((atom for atom in self.statement.sides[0] if atom.kind != "sign"), None)
        is_zero = show(unpunctuated(self.statement.sides[1])).strip("&") == "0"
        return first is not None and not is_zero and bool(_SLOPE.match(show((first,))))

    @property
    def is_qualified(self) -> bool:
        """As in "$|r| = r$ if $r$ is positive"."""
        return bool(_QUALIFIED.match(self.item.span.after))

    @property
    def is_consequence(self) -> bool:
        """As in "if $a = 2$, then $a^2 = 4$"."""
        return bool(_THEN.fullmatch(self.item.before))

    @property
    def is_anew(self) -> bool:
        """Whether the words give a name another meaning."""
        return bool(
            _ANEW.search(re.split(r"[.?!]\s", self.item.span.before)[-1])
            or self.statement.conditions
        )

    @property
    def is_worked_out(self) -> bool:
        """Whether the words or a reference say that it comes from what went before."""
        is_in_a_proof = self.item.span.part == "proof"
        return bool(_WORKED.search(self.item.words) or self.item.cites or is_in_a_proof)

    @property
    def is_one_case(self) -> bool:
        """As in "otherwise f(x) = 1", which must not stand for all of f."""
        item, statement = self.item, self.statement
        is_constant = all(atom.kind in ("number", "sign") for atom in statement.sides[-1])
        has_condition = statement.conditions or item.trailing or _OTHERWISE.search(item.words)
        is_call = any(atom.is_sign("(") for atom in statement.sides[0])
        return bool(is_call and (is_constant or _OTHERWISE.search(item.before)) and has_condition)

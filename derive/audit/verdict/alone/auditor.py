"""Goes through a document that stands alone, keeping its definitions and ruling on its links."""

import itertools
import re
from collections.abc import Iterator

from flint import ctx

from derive.audit import limits
from derive.audit.limits import NoIdentity, Unreadable
from derive.audit.meaning.alone import declarations
from derive.audit.meaning.alone.scope import (
    CONSTANTS,
    Definition,
    Equation,
    Place,
    Scope,
    is_density,
    is_signature,
)
from derive.audit.meaning.alone.values import BITS
from derive.audit.report import AGREES, DISAGREES, MARKED, SKIPPED, UNREADABLE, Finding
from derive.audit.source import signs
from derive.audit.source.spans import Span
from derive.audit.syntax.atoms import Row, show
from derive.audit.syntax.fences import fenced, unpunctuated
from derive.audit.syntax.prose import SOLVING, Item
from derive.audit.syntax.statements import Statement
from derive.audit.syntax.trees import Node, function, made, number, plain
from derive.audit.verdict.alone.judge import Judge
from derive.audit.verdict.alone.link import Chain, Link
from derive.audit.verdict.alone.rulings import Ruling, Setting
from derive.core.deadline import OutOfTime, deadline
from derive.core.policy import Policy

_DENIAL = re.compile(
    r"\b(?:wrong|incorrect\w*|false|mistake\w*|tempt\w+|nonsense|absurd|contradict\w+)\b"
    r"|(?:not|never|n't) (?:\w+ )?(?:true|the case|hold|have|mean|imply|follow|say|conclude)\b",
    re.I,
)
_CONSEQUENCE = re.compile(r"[\s,]*(?:then|so|(?:then )?we (?:get|have|obtain)|gives)[\s,:]*")
_ASSUMPTION = re.compile(
    r"approximat|Taylor|neglect|\b(?:are|is) (?:independent|uncorrelated)[^.]*then", re.I
)
_OTHERWISE = re.compile(r"\b(?:otherwise|else(?:where)?)\b", re.I)
_SHORT_FORMULA = 9  # nodes; a longer one may reach its parameters through names that follow
_SLOPE = re.compile(r"\w\^'|\\frac\{(?:d|\\partial)")
_STANDARD = (r"\Gamma", r"\Phi", r"\psi", "B")


class Auditor:
    def __init__(self, policy: Policy) -> None:
        self.seconds = policy.seconds(limits.SECONDS)
        self.scope = Scope()
        self._section: int | None = None
        self._chains: dict[Statement, Chain] = {}
        self._early: set[Statement] = set()

    def findings(self, spans: list[Span], items: list[Item]) -> Iterator[Finding]:
        by_span: dict[int, list[Item]] = {}
        for item in items:
            by_span.setdefault(id(item.span), []).append(item)
        for _, group in itertools.groupby(spans, lambda span: span.passage):
            passage = list(group)
            own = [item for span in passage for item in by_span.get(id(span), ())]
            with ctx.workprec(BITS):
                self._enter(passage, own)
                found = [finding for item in own for finding in self._item(item)]
            yield from found

    def _enter(self, spans: list[Span], items: list[Item]) -> None:
        """A paragraph's domains and "where" clauses also serve what comes before them."""
        if spans[0].section != self._section:
            self._section = spans[0].section
            self.scope.start_section(self._section)
        self.scope.tests.clear()
        self._chains.clear()
        place = _place(spans[0], spans[0].line)
        declarations.from_words(spans, place, self.scope)
        for item in items:
            for part in [item.statement, *item.statement.conditions] if item.statement else ():
                declarations.from_statement(part, place, self.scope)
        for before, item in itertools.pairwise(items):
            statement = item.statement
            follows = (
                item.trails or item.is_joined or (statement and statement.lead in ("where", "with"))
            )
            if (
                statement
                and follows
                and before.sentence == item.sentence
                and statement.is_equality(0)
            ):
                chain = self._chain(statement)
                head = chain.readable(0)
                is_new = head and not self.scope.direct(head)
                is_name = head and _is_a_name(_solved(head, head)[0])
                if (
                    is_name
                    and not statement.is_listing
                    and (is_new or re.search(r"where\W*$", item.before))
                ):
                    if self._define(chain, 0, 1, _place(item.span, statement.lines(0)[0])):
                        self._early.add(statement)

    def _chain(self, statement: Statement) -> Chain:
        if statement not in self._chains:
            self._chains[statement] = Chain([_fenced(side) for side in statement.sides], self.scope)
        return self._chains[statement]

    def _item(self, item: Item) -> Iterator[Finding]:
        span, statement = item.span, item.statement
        if statement is None:
            verdict = MARKED if span.skips else (UNREADABLE, item.problem or "")
            yield Finding(span.file, span.line, span.end_line, None, *verdict, span.cell)
            return
        # A paragraph may go through several ranges, and the nearest one holds.
        beside = [other.statement for other in item.trailing if other.statement]
        for part in (statement, *statement.conditions, *beside):
            declarations.from_statement(part, _place(span, span.line), self.scope)
        for condition in statement.conditions:
            if condition.is_equality(0) and not condition.is_listing:
                self._define(self._chain(condition), 0, 1, _place(span, span.line))
        rulings: dict[int, Ruling] = {}
        for k, relation in enumerate(statement.relations):
            if statement.is_equality(k):
                ruling = rulings[k] = self._guarded(item, statement, k, rulings)
            elif relation.text in signs.ORDERS and span.is_display:
                ruling = Ruling(SKIPPED, "an inequality")
            else:
                continue
            head = self._chain(statement).readable(0)
            is_restated = k == 0 and ruling.is_open and len(statement.relations) > 1
            if is_restated and head and head.kind in ("moment", "term"):
                self.scope.forget(head)  # the chain has another formula for it
            lines, label = statement.lines(k), statement.label(k)
            is_left_sound = k - 1 in rulings and rulings[k - 1].verdict == AGREES
            if k and ruling.verdict == DISAGREES and not (ruling.wrong_side and is_left_sound):
                lines = min(atom.line for atom in statement.sides[k] if atom.line), lines[1]
            yield Finding(span.file, *lines, label, ruling.verdict, ruling.detail, span.cell)
        if rulings and not statement.is_listing:
            self._remember(statement, rulings)
            if _is_one_case(item, statement) and (head := self._chain(statement).readable(0)):
                self.scope.forget(head)

    def _guarded(
        self, item: Item, statement: Statement, k: int, rulings: dict[int, Ruling]
    ) -> Ruling:
        if statement.is_exempt(k):
            return Ruling(*MARKED, is_open=True)
        try:
            with deadline(self.seconds):
                return self._link(item, statement, k, rulings)
        except NoIdentity as reason:
            return Ruling(SKIPPED, str(reason), is_open=True)
        except Unreadable as problem:
            return Ruling(UNREADABLE, str(problem), is_open=True)
        except OutOfTime:
            return Ruling(UNREADABLE, f"undecided within the limit of {self.seconds:g} s", True)
        except limits.TOO_LARGE:
            return Ruling(UNREADABLE, "undecided: it is too large to evaluate")
        except limits.SENSELESS as error:
            return Ruling(UNREADABLE, f"undecided: it cannot be evaluated ({error!r})")

    def _link(self, item: Item, statement: Statement, k: int, rulings: dict[int, Ruling]) -> Ruling:
        chain, place = self._chain(statement), _place(item.span, statement.lines(k)[0])
        left, right = chain.readable(k), chain.readable(k + 1)
        if statement.is_listing and left and left.kind == "name":
            return Ruling(SKIPPED, "a list of values")
        named = next((side for side in (left, right) if side and _is_a_name(side)), None)
        if named and (
            reason := self._naming(statement, k, named, right if named is left else left)
        ):
            return Ruling(SKIPPED, reason, is_open=True)
        link = Link(chain, k, k + 1, self.scope, place)
        if link.left.tex == link.right.tex:
            return Ruling(SKIPPED, "both sides are the same")
        if all(map(_has_a_differential, (link.left, link.right))):
            return Ruling(SKIPPED, "it relates differentials")
        if link.left.form == link.right.form and link.roles.may_not_commute:
            return Ruling(SKIPPED, "it reorders what may be matrices")
        if any(side.tex.lstrip("-") == r"\infty" for side in (link.left, link.right)):
            raise Unreadable("undecided: a side is infinite")
        if repeated := self._repeated(link):
            return Ruling(SKIPPED, f"it repeats {repeated.text}")
        before = rulings.get(k - 1)
        is_result = named is right and any(n.form == link.right.form for n in link.left.nodes)
        if is_result and before:
            named = None  # it is what a chain comes down to
        setting = Setting(
            is_step=before is not None or statement.is_continued,
            is_posed=_is_posed(item, statement, k),
            cites=statement.relations[k].cites,
            is_new=named is not None and not self.scope.direct(named),
            is_consequence=bool(_CONSEQUENCE.fullmatch(item.before)),
            is_naming=named is not None
            or (link.left.kind == "power" and _is_a_name(_solved(link.left, link.right)[0]))
            or any(s.form in self.scope.by_form for s in (link.left, link.right)),
        )
        ruling = Judge(link, setting).rule()
        if ruling.verdict != AGREES and before and before.verdict == DISAGREES:
            if Judge(Link(chain, k - 1, k + 1, self.scope, place), setting).agreement():
                return Ruling(
                    SKIPPED, "its left side disagrees above; its right side is sound again"
                )
        if ruling.is_open and named and not is_result:  # f(x) = x updates nothing
            return Ruling(
                SKIPPED, _definition_of(named, link.right if named is left else link.left), True
            )
        if ruling.is_open and ruling.verdict == UNREADABLE and setting.is_posed:
            return Ruling(SKIPPED, "a condition", is_open=True)
        return ruling

    def _naming(self, statement: Statement, k: int, name: Node, other: Node | None) -> str | None:
        """Why a link with a bare name on one side claims nothing, if it does not."""
        if other is None:
            return f"a definition of {name.tex}, which is not read"
        if any(part.form == name.form for part in other.nodes):
            return None
        symbol = next(part.text for part in name.nodes if part.kind == "name")
        bodies = [d.body for d in self.scope.reach([other])]
        bodies += [
            side
            for equation in self.scope.equations[-3:]
            for side in (equation.left, equation.right)
        ]
        is_known = self.scope.direct(name) or any(n.text == symbol for b in bodies for n in b.nodes)
        is_known = (
            is_known
            or (name.kind == "call" and symbol in _STANDARD)
            or (symbol.startswith(r"\bar") and k > 0)
        )
        is_value = other.kind == "number" and any(d.is_value for d in self.scope.direct(name))
        if not is_known or is_value or (k == 0 and statement in self._early):
            return _definition_of(name, other)
        return None

    def _repeated(self, link: Link) -> Place | None:
        forms = {link.left.form, link.right.form}
        for definition in link.roles.definitions:
            if forms == {definition.head.form, definition.body.form}:
                return definition.place
        return next(
            (e.place for e in link.equations() if forms == {e.left.form, e.right.form}), None
        )

    def _remember(self, statement: Statement, rulings: dict[int, Ruling]) -> None:
        """What the statement defines or assumes, for those that follow."""
        chain, span = self._chain(statement), statement.span
        for k, ruling in rulings.items():
            place = _place(span, statement.lines(k)[0])
            if not ruling.is_open or (k == 0 and statement in self._early and len(rulings) == 1):
                continue
            last = k + 1  # the most explicit side that the chain reaches
            for j in itertools.takewhile(lambda j: j in rulings, itertools.count(k + 1)):
                side = chain.readable(j + 1)
                if rulings[j].verdict == DISAGREES and rulings[j].wrong_side == 1:
                    break
                if side and not _is_a_name(side) and side.kind not in ("term", "moment"):
                    last = j + 1 if side.kind != "number" or rulings[j].verdict == AGREES else last
            if self._define(chain, k, last, place):
                continue
            left, right = chain.readable(k), chain.readable(k + 1)
            if (left and right and k + 1 not in rulings and len(right.nodes) > 1) or (
                right and k > 0
            ):
                if k + 1 not in rulings and self._define(chain, k + 1, k, place):
                    continue
            if left and right and not _is_a_name(left):
                self.scope.equations.append(Equation(left, right, place))

    def _uses_a_parameter(self, head: Node, body: Node) -> bool:
        """If not, as in f(a) = 0 and sd(X) = 2, it is one value of the function."""
        trees = [body, *(definition.body for definition in self.scope.reach([body]))]
        used = {plain(node.text) for tree in trees for node in tree.nodes}
        return any(plain(parameter.text) in used for parameter in head.kids[1:]) or (
            len(body.nodes) > _SHORT_FORMULA
        )

    def _define(self, chain: Chain, k: int, other: int, place: Place) -> bool:
        head, body = chain.readable(k), chain.readable(other)
        if head is None:
            return False
        if body is not None:
            head, body = _solved(head.core, body)
        if not (_is_a_name(head) or head.kind in ("term", "moment", "call", "derivative", "prime")):
            return False
        if body is None or (is_signature(head) and not self._uses_a_parameter(head, body)):
            self.scope.forget(head)
        elif any(part.form == head.form for part in body.nodes):
            return False
        elif is_signature(head) and any(part.form == head.kids[0].form for part in body.nodes):
            return False  # a property of the function, such as f(x) = f(-x)
        elif head.kind == "derivative" and (
            self.scope.direct(head.kids[0]) or head.kids[0].kind not in ("name", "call")
        ):
            return False
        elif (
            head.kind == "call"
            and not is_signature(head)
            and self.scope.is_function(head.kids[0].text)
        ):
            if not head.mark and all(part.kind in ("name", "call") for part in head.kids):
                self.scope.forget_function(head.kids[0].text)  # as L(y, f(x)) = ... gives another L
            return False
        else:
            self.scope.define(Definition(head, body, place))
            if head.kind == "call" and not is_density(head) and _has_a_squared_parameter(head):
                self.scope.define(Definition(head.kids[0], body, place))
        return True


def _fenced(side: Row) -> Row | Unreadable:
    try:
        row = unpunctuated(fenced(side))
        has_caption = len(row) > 1 and row[0].kind == "text" and row[0].text.endswith(":")
        has_remark = len(row) > 1 and row[-1].kind == "text" and row[-1].text.startswith("(")
        return row[has_caption : len(row) - has_remark]
    except Unreadable as problem:
        return problem


def _place(span: Span, line: int) -> Place:
    return Place(span.place(line), span.section, span.passage)


def _is_a_name(node: Node) -> bool:
    return (node.kind == "name" and node.tex not in CONSTANTS) or is_signature(node)


def _has_a_squared_parameter(call: Node) -> bool:
    """As l(μ, σ²) has. Its bare name then stands for the same formula."""
    squares = [p for p in call.kids[1:] if p.kind == "power" and p.kids[0].text == r"\sigma"]
    return bool(squares) and all(p.kind == "name" or p in squares for p in call.kids[1:])


def _has_a_differential(side: Node) -> bool:
    products = (node.kids for node in side.nodes if node.kind == "multiply")
    return any(kids[-2].tex in ("d", r"\partial") and kids[-1].kind == "name" for kids in products)


def _definition_of(name: Node, body: Node) -> str:
    if any(part.form == name.form for part in body.nodes):
        return f"an update of {name.tex}, or an equation for it"
    is_value = not any(part.kind == "name" for part in body.nodes)
    return f"{'a value' if is_value else 'a definition'} of {name.tex}"


def _solved(head: Node, body: Node) -> tuple[Node, Node]:
    """σ² = v defines σ, and ln p = l defines p."""
    if head.kind == "power" and head.kids[0].kind == "name" and head.kids[1].text == "2":
        if re.search(r"sigma|^s$|^S$|tau", head.kids[0].text):
            return head.kids[0], made("power", body, made("divide", number(1), number(2)))
    if head.kind == "function" and head.text in ("ln", "log") and len(head.kids) == 1:
        if head.kids[0].core.kind in ("call", "term"):
            return head.kids[0].core, function("exp", body)
    return head, body


def _is_one_case(item: Item, statement: Statement) -> bool:
    """As in "otherwise f(x) = 1", which must not stand for all of f."""
    is_constant = all(atom.kind in ("number", "sign") for atom in statement.sides[-1])
    has_condition = statement.conditions or item.trailing or _OTHERWISE.search(item.words)
    is_call = any(atom.is_sign("(") for atom in statement.sides[0])
    return bool(is_call and (is_constant or _OTHERWISE.search(item.before)) and has_condition)


def _starts_with_a_slope(statement: Statement) -> bool:
    """As the second part of f(x) = ... ⇒ f'(x) = ... does."""
    first = next((atom for atom in statement.sides[0] if atom.kind != "sign"), None)
    is_zero = show(unpunctuated(statement.sides[1])).strip("&") == "0"
    return first is not None and not is_zero and bool(_SLOPE.match(show((first,))))


def _is_posed(item: Item, statement: Statement, k: int) -> bool:
    sentence = re.split(r"[.?!]\s", item.span.before)[-1]
    if _DENIAL.search(sentence) or _DENIAL.search(re.split(r"[.?!\n]", item.span.after)[0][:40]):
        return True
    if _ASSUMPTION.search(item.words):
        return True
    if statement.relations[k].text in (":=", "=:"):
        return True
    if any(relation.text == r"\propto" for relation in statement.relations[:k]):
        return True  # constant factors come and go
    texts = [token.text for token in item.span.tokens]
    if k and "otherwise" in texts and not any(r"\begin cases" in text for text in texts):
        return True  # its rows are cases, and no chain
    is_alone = len(statement.relations) == 1 and not statement.is_continued
    is_supposed = item.is_conditional or item.is_defining or bool(SOLVING.search(item.before))
    return (k == 0 and is_supposed and not statement.is_continued) or (
        is_alone and statement.is_implied and not _starts_with_a_slope(statement)
    )

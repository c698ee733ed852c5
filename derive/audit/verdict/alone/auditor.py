"""Goes through a document that stands alone, keeping its facts and ruling on its links."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from functools import partial

from flint import ctx

from derive.audit import limits
from derive.audit.limits import NoIdentity, Unreadable
from derive.audit.meaning.alone import declarations
from derive.audit.meaning.alone.definitions import define, solved
from derive.audit.meaning.alone.facts import Equality, Facts, Origin, is_a_name
from derive.audit.meaning.alone.values import BITS, AllowanceSpent, Undecided
from derive.audit.report import AGREES, DEFINITION, DISAGREES, UNCHECKED, AuditFinding
from derive.audit.source import signs
from derive.audit.source.spans import MathSpan
from derive.audit.syntax.atoms import atoms_in
from derive.audit.syntax.prose import Item
from derive.audit.syntax.statements import Statement, named_parts
from derive.audit.syntax.trees import Tree, letter, made, number
from derive.audit.syntax.words import is_density
from derive.audit.verdict.alone.alarms import ALARMS, MISSTEPS
from derive.audit.verdict.alone.chain import CONSTANT, ParsedChain
from derive.audit.verdict.alone.claims import CLAIMS
from derive.audit.verdict.alone.doubts import DOUBTS
from derive.audit.verdict.alone.implied import DENSITIES, implied
from derive.audit.verdict.alone.inequalities import INEQUALITIES
from derive.audit.verdict.alone.inquiry import Inquiry
from derive.audit.verdict.alone.leftovers import LEFTOVERS, POSED
from derive.audit.verdict.alone.link import Link
from derive.audit.verdict.alone.setting import Setting
from derive.audit.verdict.findings import finding, guarded
from derive.audit.verdict.rules import NOTATION, Decision, VerdictRule
from derive.core.deadline import deadline
from derive.core.policy import Policy

NO_NUMBERS = VerdictRule(
    "not-about-numbers", UNCHECKED, r"$A \cup B = B \cup A$", "$a + b = b + a$"
)
UNREAD = VerdictRule("unread-definition", DEFINITION, r"$S = A \cup B$", r"$2 S = A \cup B$")
_JUDGED = (*signs.EQUALITIES, r"\propto")
_ASSIGNS = r"\leftarrow"
_EARLIER_SIDES = 12  # of a chain that goes on from one display to the next


def decide(case: Inquiry) -> Decision:
    """The order of the rules."""
    case.facts.last_step = None
    if decision := CLAIMS.first(case):
        return decision
    case.facts.last_step = case.facts.steps + limits.EXPLAINING_STEPS
    for rules in (MISSTEPS, POSED, DOUBTS, INEQUALITIES, ALARMS):
        try:
            if decision := rules.first(case):
                return decision
        except AllowanceSpent:
            case.is_cut_short = True
        except Undecided:
            continue  # a rule that cannot evaluate the link has nothing to say of it
    case.facts.last_step = None
    decision = case.excuse or LEFTOVERS.first(case)
    assert decision is not None  # the last of them always fires
    return decision


class StandaloneAuditor:
    def __init__(self, policy: Policy) -> None:
        self.seconds = policy.seconds(limits.SECONDS)
        self.facts = Facts()
        self._section: int | None = None
        self._chains: dict[Statement, ParsedChain] = {}
        self._decisions: dict[Statement, dict[int, Decision]] = {}
        self._assumptions: list[Item] = []
        self._results: dict[str, Statement] = {}  # the section's last chain from each left side

    def findings(self, spans: list[MathSpan], items: list[Item]) -> Iterator[AuditFinding]:
        by_span: dict[int, list[Item]] = {}
        for item in items:
            by_span.setdefault(id(item.span), []).append(item)
        for _, group in itertools.groupby(spans, lambda span: (span.passage, span.section)):
            passage = list(group)
            own = [item for span in passage for item in by_span.get(id(span), ())]
            with ctx.workprec(BITS):
                self._enter(passage, own)
                found = [finding for item in own for finding in self._item(item)]
            yield from found

    def _enter(self, spans: list[MathSpan], items: list[Item]) -> None:
        """A paragraph's domains and "where" clauses also serve what comes before them."""
        facts, first = self.facts, spans[0]
        self._chains.clear()
        if first.section != self._section:
            self._section = first.section
            self._decisions.clear()
            self._results.clear()
            facts.start_section(first)
            self._assumptions = [a for a in self._assumptions if first.is_under(a.span.outline)]
            for item in self._assumptions:
                self._assume(item)
        facts.restrictions = [
            r for r in facts.restrictions if r.origin.span.part or r.origin.span.is_assumption
        ]
        declarations.from_words(spans, facts)
        for item in (item for item in items if not item.span.is_assumption):
            for part in [item.statement, *item.statement.conditions] if item.statement else ():
                declarations.from_statement(part, Origin(item.span, item.span.line), facts)
        for before, item in itertools.pairwise(items):
            if not (statement := item.statement) or item.span.is_assumption:
                continue
            is_joined = item.trails or item.is_joined or statement.lead in ("where", "with")
            is_a_formula = any(atom.kind == "name" for atom in atoms_in(statement.sides[1]))
            follows = (is_joined and before.sentence == item.sentence) or (
                item.is_a_gloss and is_a_formula
            )
            head = self._chain(statement).readable(0) if follows else None
            if head and is_a_name(solved(head, head)[0]):
                is_new = not any(d.origin.reaches(first) for d in facts.direct(head))
                if is_new or (is_joined and re.search(r"where\W*$", item.before)):
                    self._define(statement, _origin(statement, 0))

    def _define(self, statement: Statement, origin: Origin) -> None:
        """By a clause, a condition or a brace, whose first side is the name."""
        chain = self._chain(statement)
        defines = statement.is_equality(0) or statement.relations[0].text == _ASSIGNS
        if defines and not statement.is_listing and (head := chain.readable(0)):
            define(head, chain.readable(1), origin, self.facts)

    def _chain(self, statement: Statement) -> ParsedChain:
        if statement not in self._chains:
            sides, earlier = list(statement.sides), statement.earlier
            while earlier and len(sides) < len(statement.sides) + _EARLIER_SIDES:
                sides, earlier = earlier.sides[:-1] + sides, earlier.earlier
            self._chains[statement] = ParsedChain(sides, self.facts)
        return self._chains[statement]

    def _assume(self, item: Item) -> None:
        """Raises Unreadable if the comment states nothing that can be used."""
        statement, facts = item.statement, self.facts
        assert statement is not None
        origin, chain = _origin(statement, 0), self._chain(statement)
        declarations.from_statement(statement, origin, facts)
        is_used = facts.has_any_from(origin)
        for k in filter(statement.is_equality, range(len(statement.relations))):
            left, right, is_used = chain.tree(k), chain.tree(k + 1), True
            if not self._note(left, right, origin, is_posed=True):
                facts.equations.append(Equality(left, right, origin))
        if not is_used:
            raise Unreadable("this assumption is no equation, domain, shape or law that is known")

    def _item(self, item: Item) -> Iterator[AuditFinding]:
        span, statement = item.span, item.statement
        if statement is None:
            yield finding(item, 0, guarded(item, 0, self.seconds, lambda: NOTATION("")))
            return
        if span.is_assumption:
            try:
                self._assume(item)
                self._assumptions.append(item)
            except Unreadable as problem:
                yield finding(item, 0, NOTATION(str(problem)))
            return
        # A paragraph may go through several ranges, and the nearest one holds.
        beside = [other.statement for other in item.trailing if other.statement]
        for part in (statement, *statement.conditions, *beside):
            declarations.from_statement(part, Origin(span, span.line), self.facts)
        for condition in statement.conditions:
            self._define(condition, Origin(span, span.line))
        with limits.leniently():
            self._gather(statement)
        decisions = self._decisions[statement] = {}
        for k, relation in enumerate(statement.relations):
            if relation.text in _JUDGED or (relation.text in signs.ORDERS and span.is_display):
                decisions[k] = guarded(
                    item, k, self.seconds, partial(self._link, item, statement, k)
                )
                yield finding(item, k, decisions[k])
                head = self._chain(statement).readable(0)
                is_restated = k == 0 and decisions[k].rule.is_open and len(statement.relations) > 1
                if is_restated and head and head.kind in ("moment", "term"):
                    self.facts.forget(head)  # the chain has another formula for it
        if decisions and not statement.is_listing:
            with limits.leniently():
                self._remember(item, statement, decisions)

    def _gather(self, statement: Statement) -> None:
        """What a statement says in passing, by an arrow, its braces and its densities."""
        span = statement.span
        if statement.relations[0].text == _ASSIGNS:
            self._define(statement, _origin(statement, 0))
        for part in named_parts(span):
            name = self._chain(part).readable(0)
            if name and not any(d.origin.reaches(span) for d in self.facts.formulas_of(name)):
                self._define(part, Origin(span, span.line))
        for side in filter(None, map(self._chain(statement).readable, range(len(statement.sides)))):
            declarations.from_densities(side, Origin(span, span.line), self.facts)

    def _link(self, item: Item, statement: Statement, k: int) -> Decision:
        chain, origin = self._chain(statement), _origin(statement, k)
        at = k + len(chain.rows) - len(statement.sides)
        setting = Setting(item, statement, k, is_step=at > 0)
        above = statement if k else statement.earlier
        earlier = self._decisions.get(above, {}) if above else {}
        before = earlier.get((k or len(above.relations)) - 1) if above else None
        try:
            link = Link(chain, (at, at + 1), self.facts, setting, origin)
        except Unreadable as problem:
            if not at and setting.sign in _JUDGED and (name := chain.subject):
                return UNREAD(f"a definition of {name}, which is not read: {problem}")
            if isinstance(problem, NoIdentity):
                return NO_NUMBERS(str(problem))
            raise
        bridge = None
        if before and before.rule.outcome == DISAGREES and at:
            with contextlib.suppress(Unreadable):
                bridge = Inquiry(Link(chain, (at - 1, at + 1), self.facts, setting, origin))
        case = Inquiry(link, bridge, bool(before and before.rule.outcome == AGREES))
        try:
            with deadline(self.seconds):
                decision = decide(case)
                if decision.rule.outcome == DEFINITION:
                    with limits.leniently():
                        return DENSITIES.first(link) or decision
                return (decision.rule.outcome == UNCHECKED and self._restated(link)) or decision
        except Undecided as problem:
            raise Unreadable(f"undecided: {problem}") from None

    def _restated(self, link: Link) -> Decision | None:
        """A left side that is given again, with its new right side against its last one."""
        setting, earlier = link.setting, self._results.get(link.left.form)
        if not earlier or earlier is setting.statement or setting.is_step or setting.sign != "=":
            return None
        with limits.leniently():
            decision = decide(implied(link, earlier.sides[-1], setting.statement.sides[1]))
            place = _origin(earlier, len(earlier.relations) - 1).text
            if decision.rule.outcome == AGREES:
                return decision.rule(f"{decision.detail}, from the equation of {place}")
            is_claimed = setting.is_worked_out and not (setting.is_anew or link.named)
            if decision.rule.outcome == DISAGREES and is_claimed:
                return decision.rule(f"beside the formula of {place}, {decision.detail}")
        return None

    def _remember(self, item: Item, statement: Statement, decisions: dict[int, Decision]) -> None:
        """What the statement defines or assumes, for those that follow."""
        chain, facts = self._chain(statement), self.facts
        offset = len(chain.rows) - len(statement.sides)
        head, *_, last = map(chain.readable, range(len(chain.rows)))
        is_plain = all(own.text == "=" for own in statement.relations) and not statement.conditions
        if head and is_plain and not (offset or item.is_conditional):
            self._results[head.form] = statement
        last = chain.readable(len(chain.rows) - 2) if last and last.tex == "0" else last
        if head and last and head.core.kind == "derivative" and last is not head:
            origin = _origin(statement, len(statement.relations) - 1)
            facts.equations.append(Equality(last, number(0), origin, is_a_slope=True))
        for k, decision in decisions.items():
            setting, origin = Setting(item, statement, k, k + offset > 0), _origin(statement, k)
            left, right = chain.readable(k + offset), chain.readable(k + offset + 1)
            if setting.sign not in _JUDGED or left is None:
                continue
            equation = right and setting.sign != r"\propto" and Equality(left, right, origin)
            if equation and (label := statement.label(k)) and decision.rule.is_open:
                facts.labelled.setdefault(label, equation)
            is_news = decision.rule.outcome == AGREES and not k and self._is_plainer(left, right)
            is_kept = is_news or (decision.rule.is_open and decision.rule.name != "repeated")
            if not is_kept or setting.is_denied:
                continue
            if not setting.is_step:
                right = _most_explicit(chain, statement, decisions)
                if right and setting.sign == r"\propto":
                    right = made("multiply", letter(CONSTANT), right)
                if right:  # each line's constant is its own
                    own = Tree("name", CONSTANT, (Tree("label", origin.text),))
                    right = right.replaced({n: own for n in right.nodes if n.text == CONSTANT})
            is_posed, is_last = setting.is_posed or item.is_joined, k + 1 not in decisions
            is_noted = self._note(left, right, origin, is_posed, setting.is_step, is_last)
            if equation and not (is_noted or setting.is_step):
                facts.equations.append(equation)
            if setting.is_one_case:
                facts.forget(left)

    def _is_plainer(self, left: Tree, right: Tree | None) -> bool:
        """Whether a formula that agrees is a name's first, or works out its integral."""
        head = solved(left, left)[0]
        if earlier := self.facts.formulas_of(head):
            return bool(right and earlier[0].body.has("integral") and not right.has("integral"))
        trees = [right, *(d.body for d in self.facts.reach([right]))] if right else []
        is_solved = is_a_name(head) and all(n.form != head.form for own in trees for n in own.nodes)
        return is_solved or is_density(head)

    def _note(
        self,
        left: Tree,
        right: Tree | None,
        origin: Origin,
        is_posed: bool,
        is_step: bool = False,
        is_last: bool = True,
    ) -> bool:
        """Whether the equation could be kept as a structure or a definition, either way round."""
        facts = self.facts
        if right and not is_step and declarations.as_structure(left, right, origin, facts):
            return True
        is_claim = origin.span.part == "theorem" and not is_posed
        name = right and solved(right.core, left)[0]
        is_fresh = name and is_a_name(name) and not facts.formulas_of(name) and is_last
        if right and is_fresh and left.kind == "moment" and define(right, left, origin, facts):
            return True  # E[X] = μ says what μ is, in every formula for the moments of X
        if define(left, right, origin, facts, is_claim):
            return True
        is_backwards = is_last and (is_fresh or is_step or (right and len(right.nodes) > 1))
        return bool(right and is_backwards and define(right, left, origin, facts))


def _origin(statement: Statement, k: int) -> Origin:
    return Origin(statement.span, statement.lines(k)[0])


def _most_explicit(
    chain: ParsedChain, statement: Statement, decisions: dict[int, Decision]
) -> Tree | None:
    """The last formula that a chain's equalities reach, short of a wrong one."""
    found = chain.readable(1)
    for k in itertools.takewhile(
        lambda k: k in decisions and statement.is_equality(k), itertools.count(1)
    ):
        side, outcome = chain.readable(k + 1), decisions[k].rule.outcome
        if outcome == DISAGREES and decisions[k].wrong_side != 0:
            break
        if side and not is_a_name(side) and side.kind not in ("term", "moment"):
            found = side if side.kind != "number" or outcome == AGREES else found
    return found

"""Turns a decision into a row of the report, at the lines that it is about."""

from collections.abc import Callable

from derive.audit import limits
from derive.audit.limits import Unreadable
from derive.audit.report import AuditFinding
from derive.audit.source import signs
from derive.audit.syntax.prose import Item
from derive.audit.syntax.statements import lines_of
from derive.audit.syntax.typesetting import as_printed
from derive.audit.verdict.rules import MARKED, NOTATION, UNDECIDED, Decision
from derive.core.deadline import OutOfTime
from derive.core.errors import DerivationError


def guarded(item: Item, k: int, seconds: float, decide: Callable[[], Decision]) -> Decision:
    """Whatever goes wrong costs this link only."""
    span, statement = item.span, item.statement
    if statement.is_exempt(k) if statement else span.skips:
        return MARKED("marked derive: skip")
    try:
        return decide() if statement else NOTATION(item.problem or "")
    except Unreadable as problem:
        return (UNDECIDED if str(problem).startswith("undecided") else NOTATION)(str(problem))
    except OutOfTime:
        return UNDECIDED(f"undecided within the limit of {seconds:g} s")
    except limits.TOO_LARGE:
        return UNDECIDED("undecided: it is too large to evaluate")
    except limits.SENSELESS as error:
        if isinstance(error, DerivationError) and error.where:
            raise  # a fault in the derivation's own file
        return UNDECIDED(f"undecided: it cannot be evaluated ({' '.join(repr(error).split())})")


def finding(item: Item, k: int, decision: Decision) -> AuditFinding:
    span, statement, rule = item.span, item.statement, decision.rule
    lines, label, sides = (span.line, span.end_line), None, ()
    if statement is not None:
        left, sign, right = statement.sides[k], statement.relations[k], statement.sides[k + 1]
        lines, label = statement.lines(k), statement.label(k)
        if decision.wrong_side == 0 and not (k == 0 and statement.is_continued):
            lines = lines_of(left)[0], lines[1]
        elif decision.wrong_side == 1 and any(atom.is_sign("\\\\") for atom in left):
            lines = lines_of((sign, *right))
        listed = {*signs.EQUALITIES, *(signs.ORDERS if span.is_display else ())}
        first = "" if k and statement.relations[k - 1].text in listed else as_printed(left)
        sides = first, f"{sign.text} {as_printed(right)}"  # type: ignore[assignment]
    return AuditFinding(
        span.file,
        *lines,
        label,
        rule.outcome,
        decision.detail,
        rule.name,
        span.cell,
        span.heading,
        span.is_display,
        sides,
    )

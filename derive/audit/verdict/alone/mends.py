"""Searches for one or two slips whose undoing makes a link hold."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.values import Undecided
from derive.audit.syntax.trees import Tree, made, number
from derive.audit.verdict import slips
from derive.audit.verdict.alone.link import MOST_STRAYS
from derive.audit.verdict.alone.trials import LinkTrial, Match, Observation
from derive.audit.verdict.slips import Edit, Edits, mended

PLAIN_KINDS = (slips.SIGN, slips.NUMBER, slips.POWER)


@dataclass(frozen=True)
class Mend:
    trial: LinkTrial
    slips: tuple[Edit, ...]

    @property
    def sides(self) -> tuple[Tree, Tree]:
        return mended(self.trial.sides, *self.slips)

    @property
    def text(self) -> str:
        return ", and ".join(slip.text for slip in self.slips)


def mends(
    trial: LinkTrial, sides: tuple[int, ...], kinds: tuple[str, ...] = slips.KINDS
) -> Iterator[Mend]:
    """Single slips first. Of two, each is in its own term, or one puts a stray letter right."""
    strays = [leaf for own in trial.link.strays(trial.reading) for leaf in own]
    is_beyond = len(strays) > MOST_STRAYS and not trial.reading.given
    if is_beyond or not any(trial.link.leaves(trial.reading)):
        return
    first = None
    with contextlib.suppress(values.Misshapen):
        first = trial.counterexample
    changes: dict[Edit, float] = {}

    def holds(*own: Edit) -> bool:
        pair = mended(trial.sides, *own)
        with contextlib.suppress(Undecided):
            if first is not None:
                sample = trial.sample(*first.place, pair)
                if sample.match is Match.DIFFERENT and len(own) == 1:
                    changes[own[0]] = _gap(sample) / _gap(first) - 1 if _gap(first) else 0
                if sample.match is not Match.EQUAL or sample.is_zero:
                    return False
            return trial.holds(pair)
        return False

    direct = (d for side in trial.sides for d in trial.link.facts.direct(side))
    behind = [d.body for d in direct if d in trial.reading.definitions]
    edits = Edits(trial.sides, trial.roles.rank, behind=behind)
    singles = [slip for side in sides for kind in kinds for slip in edits.of(side, kind)]
    lengths = dict(trial.reading.ties).keys()  # a vector may have d + 1 entries
    singles = [s for s in singles if not (s.kind == slips.SHIFT and s.old.free_letters & lengths)]
    if first and 1 in sides and (ratio := _ratio(first)):
        singles.append(Edit(slips.FACTOR, 1, trial.right, made("multiply", ratio, trial.right)))
    if trial.is_costly:  # an edit inside an integral needs a new enclosure
        inside = {n for node in trial.nodes if node.kind == "integral" for n in node.nodes[1:]}
        singles.sort(key=lambda slip: slip.old in inside)
    yield from (Mend(trial, own) for own in zip(singles) if holds(*own))
    if first is None or trial.is_costly:
        return
    yield from (Mend(trial, own) for own in _apart(changes) if holds(*own))
    for slip in (own for own in singles if own.kind == slips.SYMBOL and [own.old] == strays):
        if slip.side and len(slip.old.kids) == len(slip.new.kids):  # on the left, it is substituted
            swap = replace(slip, new=replace(slip.old, text=slip.new.text))
            seconds = (own for own in singles if own.kind in PLAIN_KINDS and own.side == slip.side)
            yield from (Mend(trial, (own, swap)) for own in seconds if holds(own, swap))


def _gap(sample: Observation) -> float:
    return sum(map(float, values.entries(values.add(sample.left, -sample.right))))


def _apart(changes: dict[Edit, float]) -> Iterator[tuple[Edit, Edit]]:
    """Pairs on one side whose effects add up to the gap."""
    by_effect: dict[str, list[Edit]] = {}
    for slip, change in changes.items():
        is_one_letter = (
            slip.kind == slips.FACTOR and abs(len(slip.new.nodes) - len(slip.old.nodes)) < 3
        )
        if (slip.kind in PLAIN_KINDS or is_one_letter) and 1e-6 < abs(change) < 1e6:
            for other in by_effect.get(f"{-1 - change:.7g}", ()):
                if other.side == slip.side and not {*other.old.nodes} & {*slip.old.nodes}:
                    yield other, slip
            by_effect.setdefault(f"{change:.7g}", []).append(slip)


def _ratio(sample: Observation) -> Tree | None:
    """The left side over the right, if it is a simple fraction."""
    left, right = values.entries(sample.left)[0], values.entries(sample.right)[0]
    if sample.second or right.contains(0) or not 0.01 < left / right < 100:
        return None
    ratio = Fraction(float(left / right)).limit_denominator(12)
    if not ratio or abs(float(left / right) - ratio) > 1e-9:
        return None
    above, below = number(ratio.numerator), number(ratio.denominator)
    return above if ratio.denominator == 1 else made("divide", above, below)

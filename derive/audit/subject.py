"""Whether a file is about a built-in model. Unless its own definitions show so, it stands alone."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived.vocabulary import Lexicon
from derive.audit.report import AGREES
from derive.audit.source import signs
from derive.audit.syntax.atoms import Row
from derive.audit.syntax.fences import fenced
from derive.audit.syntax.prose import Item
from derive.audit.verdict.derived.auditor import DerivationAuditor
from derive.core.symbols import Quantity

_LEAST_SHARE = 0.7  # of a file's symbols that the model must know
_LEAST_SCRIPTED = 2  # symbols with indices or decorations, in a definition that is evidence
_MOST_TRIED = 12


def subjects(
    files: dict[str, list[Item]],
    vocabularies: dict[str, Lexicon],
    auditor: Callable[[str], DerivationAuditor],
    is_certain: bool,
    is_likely: bool = False,
) -> dict[str, str]:
    """The model of each file that has one. With `is_certain`, every file has.

    With `is_likely`, the models are the author's own, and a file that uses their symbols is one.
    """
    tallies = {
        file: {name: _tally(items, vocabulary) for name, vocabulary in vocabularies.items()}
        for file, items in files.items()
    }
    overall = {name: sum(own[name].score for own in tallies.values()) for name in vocabularies}
    chosen, shown = {}, set()
    for file, own in tallies.items():
        path = Path(file)
        named = {name for name in own if name in (path.stem, path.parent.name)}
        best = max(own, key=lambda name: (name in named, own[name].score, overall[name]))
        if is_certain or own[best].share >= _LEAST_SHARE:
            chosen[file] = best
            if best not in shown and (
                is_certain or is_likely or _defines(files[file], vocabularies[best], auditor)
            ):
                shown.add(best)
    return {file: name for file, name in chosen.items() if name in shown}


class _Tally:
    def __init__(self, vocabulary: Lexicon) -> None:
        self.vocabulary = vocabulary
        self.letters = self.scripted = self.results = self.unknown = 0

    @property
    def score(self) -> int:
        """A bare letter says less than a symbol with scripts."""
        return self.letters + 3 * self.scripted

    @property
    def share(self) -> float:
        return self.score / max(self.score + self.unknown, 1)

    def add(self, row: Row) -> None:
        at = 0
        while at < len(row):
            match = self.vocabulary.match(row, at)
            atoms = row[at : at + (match.length if match else 1)]
            first = atoms[0]
            is_plain = len(atoms) == 1 and first.sub is None and "{" not in first.text
            if match:
                self.results += isinstance(match.entry.target, Quantity)
                self.letters += is_plain
                self.scripted += not is_plain
            elif first.kind == "name" and first.text not in ("e", "d", r"\pi", r"\infty", r"\Phi"):
                self.unknown += 1 if is_plain else 3
            for atom in atoms if not match else ():
                for part in (*atom.parts, atom.sup or ()):
                    self.add(part)
            at += len(atoms)


def _tally(items: list[Item], vocabulary: Lexicon) -> _Tally:
    tally = _Tally(vocabulary)
    for item in items:
        for side in item.statement.sides if item.statement else ():
            with contextlib.suppress(Unreadable):
                tally.add(fenced(side))
    return tally


def _defines(
    items: list[Item], vocabulary: Lexicon, auditor: Callable[[str], DerivationAuditor]
) -> bool:
    """Whether the file states one of the model's own results, in the model's own symbols."""
    tried = 0
    for item in items:
        statement = item.statement
        if statement is None or statement.relations[0].text not in signs.EQUALITIES:
            continue
        with contextlib.suppress(Unreadable):
            tally = _tally([item], vocabulary)
            left = _Tally(vocabulary)
            left.add(statement.link(0)[0])
            if left.results and tally.scripted >= _LEAST_SCRIPTED and tally.share >= _LEAST_SHARE:
                findings = auditor(vocabulary.derivation.name).findings([item])
                if next(findings).verdict == AGREES:
                    return True
                if (tried := tried + 1) >= _MOST_TRIED:
                    break
    return False

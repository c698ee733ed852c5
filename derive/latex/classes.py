"""Two formulas that differ only in their class, printed as one for the class k."""

import re
from collections.abc import Sequence
from dataclasses import replace

from derive.latex.blocks import NumberedFormula
from derive.latex.typesetting import Paragraph, Row
from derive.printing.working.lines import enumeration


def for_both_classes(first: str, second: str) -> str | None:
    """One text in k, if the two differ only in having 0 and 1 as a class index."""
    if len(first) != len(second) or re.search(r"(?<![A-Za-z\\])k(?![A-Za-z])", first):
        return None
    differences = [
        k for k, pair in enumerate(zip(first, second, strict=True)) if pair[0] != pair[1]
    ]
    for k in differences:
        if first[k] + second[k] != "01" or not re.search(
            r"(_\{?|(if \} |with \$)\S+ = )$", first[:k]
        ):
            return None
    return "".join("k" if k in differences else c for k, c in enumerate(first))


def with_shared_rows_first(
    paragraphs: Sequence[Paragraph],
) -> tuple[list[Paragraph], dict[str, str]]:
    """What two cases have in common, before either. Also the key that each such row now has."""
    shared, keys = list[Paragraph](), dict[str, str]()
    in_cases = [paragraph for paragraph in paragraphs if paragraph.case]
    for first in in_cases:
        for second in (other for other in in_cases if other.case != first.case):
            lead = for_both_classes(first.lead, second.lead)
            rows = []
            for a, b in ((a, b) for a in first.rows for b in second.rows if lead):
                is_ready = all(key in keys for key in (*a.uses, *b.uses))
                tex = for_both_classes(a.apart, b.apart)
                if tex and is_ready and a.key not in keys and b.key not in keys:
                    keys[a.key] = keys[b.key] = a.key
                    rows.append(Row(a.key, tex, tex, a.uses, a.terms + b.terms))
            if lead and rows:
                opening = lead if shared else f"For either class $k$, {lead[0].lower()}{lead[1:]}"
                shared.append(Paragraph(opening, tuple(rows)))
    rest = (
        replace(each, rows=tuple(row for row in each.rows if row.key not in keys))
        for each in paragraphs
    )
    return [*shared, *(paragraph for paragraph in rest if paragraph.rows)], keys


def added(formulas: list[NumberedFormula], new: NumberedFormula) -> NumberedFormula:
    """The formula that now says it: an earlier one, if the two differ only in their class."""
    for old in formulas:
        is_plain = not (old.label or old.asides or new.label or new.asides) and old.tex != new.tex
        for first, second in ((old, new), (new, old)) if is_plain else ():
            if tex := for_both_classes(first.tex, second.tex):
                old.tex = tex
                return old
    formulas.append(new)
    return new


def listed(clauses: list[str]) -> str:
    """With those for the classes 0 and 1 as one, and the bare formulas first."""
    formulas: list[NumberedFormula] = []
    for clause in clauses:
        added(formulas, NumberedFormula(clause))
    subjects: dict[str, list[str]] = {}  # by what is said of them
    for formula in formulas:
        said = re.fullmatch(r"(\$[^$]*\$) is (?!the )(.*)", formula.tex)
        subjects.setdefault(said[2] if said else formula.tex, []).extend([said[1]] if said else [])
    merged = [
        f"{enumeration(names)} {'are' if names[1:] else 'is'} {words}" if names else words
        for words, names in subjects.items()
    ]
    *first, last = sorted(merged, key=lambda clause: not re.fullmatch(r"\$[^$]*\$", clause))
    return f"{', '.join(first)}{',' * (len(first) > 1)} and {last}" if first else last

"""How each symbol is written: the derivation's own TeX, or an author's in its place."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from derive.core.entries import Equation, Table
from derive.core.indices import Axis, Range, Size
from derive.core.record import Record
from derive.core.symbols import Labels
from derive.core.variable import Var
from derive.functions.record import RECORDS
from derive.printing.letters import Letters
from derive.printing.symbols import slope_behind
from derive.printing.tex_text import escape, greek_command

_ACCENTS = ("hat", "bar", "tilde")


@dataclass(frozen=True)
class Notation:
    """Replacements by name. In TeX, `@` stands for the indices and `#1`, `#2` are arguments."""

    symbols: Mapping[str, str] = field(default_factory=dict)  # inputs, quantities and batches
    labels: Mapping[str, str] = field(default_factory=dict)  # equation -> \label
    coding: tuple[int, int] | None = None
    # By axis: the letter of its index, and then those of its twins.
    indices: Mapping[str, tuple[str, ...]] = field(default_factory=dict, kw_only=True)
    functions: Mapping[str, str] = field(default_factory=dict, kw_only=True)  # built-in ones
    width: float | None = field(default=None, kw_only=True)  # of a line, in points

    def tex(self, var: Var) -> str | None:
        """None for a derivative with no symbol of its own, which is written as a derivative."""
        if isinstance(var, Size):
            batch = var.range
            if batch.points is not None:
                return self.tex(batch.points)
            return self.symbols.get(var.name) or batch.size_tex or f"|{self.batch(batch)}|"
        tex = self.symbols.get(var.name) or var.tex
        if not tex and slope_behind(var) is not None:
            return None
        is_indexed = any(not axis.hidden for axis in var.axes)
        tex = tex or default_tex(var.name, is_indexed)
        if "@" not in tex and is_indexed:
            tex = f"{{{tex}}}_@" if "_" in tex.replace(r"\_", "") else f"{tex}_@"
        if var.parameters and "#" not in tex:
            tex += f"({', '.join(f'#{k + 1}' for k in range(len(var.parameters)))})"
        return tex

    def letters(self, record: Record) -> Letters:
        """The letters that a derivation's indices prefer, and those that its symbols have."""
        declared: dict[Axis, str] = {}
        for base in (members.axis for members in record.ranges):
            own = self.indices.get(base.name, ())
            for k, axis in enumerate((base, *base.twins)):
                if letter := own[k] if k < len(own) else axis.letter:
                    declared[axis] = letter
        symbols = [item for item in record.names.values() if isinstance(item, Var)]
        written = (self.tex(var) or "" for var in (*symbols, *(r.size for r in record.ranges)))
        # A function e(x) cannot be taken for the base of an exponential.
        stems = (re.match(r"\{?(?!e\()(\\[A-Za-z]+|[A-Za-z])", tex) for tex in written)
        return Letters(declared, frozenset(stem[1] for stem in stems if stem))

    def function(self, head: type) -> str:
        return self.functions.get(head.__name__, RECORDS[head].tex)

    def is_free(self, head: type, record: Record) -> bool:
        """Whether no symbol of the derivation has the letter of this built-in function."""
        return self.function(head) not in self.letters(record).reserved

    def batch(self, batch: Range) -> str:
        """A batch, or a class of one with its label as a subscript."""
        tex = self.symbols.get(batch.axis.name) or batch.axis.tex or default_tex(batch.axis.name)
        own = batch.axis.base.labels
        # With several columns of labels, a bare value would not say whose it is.
        names = {y: f"{(self.tex(y) or '').removesuffix('_@')}=" * (len(own) > 1) for y in own}
        classes = ",".join(names[y] + self.label_value(y, value) for y, value in batch.conditions)
        if not classes:
            return tex
        tex = f"{{{tex}}}" if "_" in tex else tex
        return f"{tex}_{classes}" if len(classes) == 1 else f"{tex}_{{{classes}}}"

    def coding_of(self, labels: Labels) -> tuple[int, int]:
        return self.coding or labels.coding

    def label_value(self, labels: Labels, value: int) -> str:
        """How the class that formulas call `value`, -1 or +1, is written."""
        return str(int(value > 0)) if self.coding_of(labels) == (0, 1) else f"{int(value):+d}"

    def label(self, equation: Equation) -> str:
        own = _ascii(f"eq:{equation.owner.name}:{equation.name}")
        return self.labels.get(equation.name) or equation.label or own

    def step_label(self, derivation: str, number: int) -> str:
        """For a line of working that is cited. No equation's name has a hyphen."""
        return _ascii(f"eq:{derivation}:step-{number}")

    def table_label(self, table: Table, derivation: str) -> str:
        return (
            self.labels.get(table.name) or table.label or _ascii(f"tab:{derivation}:{table.name}")
        )


def _ascii(label: str) -> str:
    return "".join(c if c.isascii() else f"u{ord(c):04x}" for c in label)


@lru_cache(maxsize=1024)
def default_tex(name: str, is_indexed: bool = False) -> str:
    """`mu0` is \\mu_0, `sigma_x` is \\sigma_x and `y_hat` is \\hat{y}; a word is upright text."""
    head, *tail = re.sub(r"(?<=[^\W\d_])(\d+)(?=_|$)", r"_\1", name.rstrip("_"), count=1).split("_")
    letter = _letter(head)
    if letter is None or "" in tail or tail[-1:] in (["i"], ["j"]):
        return rf"\text{{{escape(name)}}}"
    for accent in [part for part in tail if part in _ACCENTS][:1]:
        letter = rf"\{accent}{{{letter}}}"
        tail.remove(accent)
    marks = [p if p.isdigit() else _letter(p) or rf"\text{{{escape(p)}}}" for p in tail]
    below = ",".join(marks + ["@"] * (is_indexed and bool(marks)))
    return letter + (f"_{{{below}}}" if len(below) > 1 else f"_{below}" if below else "")


def _letter(stem: str) -> str | None:
    return stem if len(stem) == 1 and stem.isascii() else _greek(stem)


def _greek(stem: str) -> str | None:
    if len(stem) > 1 and (stem.islower() or stem.istitle()):
        case = "CAPITAL" if stem.istitle() else "SMALL"
        try:
            stem = unicodedata.lookup(f"GREEK {case} LETTER {stem.upper().replace('MBD', 'MD')}")
        except KeyError:
            return None
    return greek_command(stem) if len(stem) == 1 else None

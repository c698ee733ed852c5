"""How each symbol is written: the derivation's own TeX, or an author's in its place."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field

from derive.core.entries import Equation
from derive.core.indices import Axis, Range, Size
from derive.core.nodes import Slope
from derive.core.record import Record
from derive.core.symbols import Labels, Quantity
from derive.core.variable import Var
from derive.printing.letters import Letters
from derive.printing.tex_text import escape, greek_command


@dataclass(frozen=True)
class Notation:
    """Replacements by name. In TeX, `@` stands for the indices and `#1`, `#2` are arguments."""

    symbols: Mapping[str, str] = field(default_factory=dict)  # inputs, quantities and batches
    labels: Mapping[str, str] = field(default_factory=dict)  # equation -> \label
    coding: tuple[int, int] | None = None
    # By axis: the letter of its index, and then those of its twins.
    indices: Mapping[str, tuple[str, ...]] = field(default_factory=dict, kw_only=True)

    def tex(self, var: Var) -> str | None:
        """None for a derivative with no symbol of its own, which is written as a derivative."""
        if isinstance(var, Size):
            batch = var.range
            if batch.points is not None:
                return self.tex(batch.points)
            return self.symbols.get(var.name) or batch.size_tex or f"|{self.batch(batch)}|"
        tex = self.symbols.get(var.name) or var.tex
        if not tex and isinstance(var, Quantity) and isinstance(var.definition, Slope):
            return None
        tex = tex or default_tex(var.name)
        if "@" not in tex and any(axis.owner for axis in var.axes):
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
        stems = (re.match(r"\{?(\\[A-Za-z]+|[A-Za-z])", tex) for tex in written)
        return Letters(declared, frozenset(stem[1] for stem in stems if stem))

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
        own = f"eq:{equation.owner.name}:{equation.name}"
        plain = "".join(c if c.isascii() else f"u{ord(c):04x}" for c in own)
        return self.labels.get(equation.name) or equation.label or plain


def default_tex(name: str) -> str:
    """`mu0` is \\mu_0 and `h1` is h_1; a longer name is upright text."""
    match = re.fullmatch(r"([^\W\d_]+)_?(\d*)", name.rstrip("_"))
    if match:
        stem, digits = match.groups()
        letter = stem if len(stem) == 1 and stem.isascii() else _greek(stem)
        if letter:
            return letter + (
                f"_{{{digits}}}" if len(digits) > 1 else f"_{digits}" if digits else ""
            )
    return rf"\text{{{escape(name)}}}"


def _greek(stem: str) -> str | None:
    if len(stem) > 1 and (stem.islower() or stem.istitle()):
        case = "CAPITAL" if stem.istitle() else "SMALL"
        try:
            stem = unicodedata.lookup(f"GREEK {case} LETTER {stem.upper().replace('MBD', 'MD')}")
        except KeyError:
            return None
    return greek_command(stem) if len(stem) == 1 else None

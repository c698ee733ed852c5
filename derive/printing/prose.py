"""What an author's prose refers to.

In plain text, `{name}` prints a symbol and `{@name}` cites an equation. In LaTeX, where braces
have their own meaning, `<<name>>` and `<<@name>>` do.
"""

import re
from typing import TypeGuard

from derive.core.entries import Claim, Entry, Table, Text
from derive.core.errors import DerivationError
from derive.core.record import Record
from derive.core.symbols import Quantity
from derive.core.variable import Var

_IN_TEXT = re.compile(r"\{(@?)([^\W\d]\w*)\}")
_IN_LATEX = re.compile(r"<<(@?)([^\W\d]\w*)>>")


def is_latex(entry: Entry) -> TypeGuard[Text]:
    return isinstance(entry, Text) and entry.is_latex


def placeholder(entry: Entry) -> re.Pattern[str]:
    """It matches "@" or nothing, and then the name."""
    return _IN_LATEX if is_latex(entry) else _IN_TEXT


def mentions(entry: Entry) -> list[tuple[str, str]]:
    """("@" or "", name), for each reference in a text or a caption."""
    if isinstance(entry, Text):
        return placeholder(entry).findall(f"{entry.heading if entry.is_latex else ''} {entry.text}")
    return placeholder(entry).findall(entry.caption) if isinstance(entry, Table) else []


def check_prose(record: Record) -> None:
    """Raises the first mistake in the prose. It works nothing out."""
    for entry in record.entries:
        for at, name in mentions(entry):
            if not isinstance(record.names.get(name), Quantity | Claim | Table if at else Var):
                wanted = "equation" if at else "symbol"
                raise DerivationError(f"the text mentions no known {wanted}: {name}", entry.where)
        for source in (entry.heading or "", entry.text) if is_latex(entry) else ():
            bare = re.sub(r"\\.|%.*", "", source)
            if bare.count("{") != bare.count("}") or bare.count("$") % 2:
                problem = (
                    r"the LaTeX has an unmatched brace or $; for the signs, write \{, \$ or \%"
                )
                raise DerivationError(problem, entry.where)

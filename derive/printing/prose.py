"""What an author's prose refers to: `{name}` prints a symbol, and `{@name}` cites an equation."""

import re

from derive.core.entries import Entry, Table, Text

PLACEHOLDER = re.compile(r"\{(@?)([^\W\d]\w*)\}")


def mentions(entry: Entry) -> list[tuple[str, str]]:
    """("@" or "", name), for each reference in a text or a caption."""
    if isinstance(entry, Text | Table):
        return PLACEHOLDER.findall(entry.text if isinstance(entry, Text) else entry.caption)
    return []

"""The Jinja environment. Its delimiters, << >> and <% %>, occur in neither LaTeX nor our Python."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

_PACKAGE = Path(__file__).parent.parent


@cache
def _environment() -> Environment:
    return Environment(
        loader=FileSystemLoader([_PACKAGE / part / "templates" for part in ("latex", "codegen")]),
        undefined=StrictUndefined,
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)

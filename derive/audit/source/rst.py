"""reStructuredText, as Sphinx reads it: its prose and mathematics as TeX, line for line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from derive.audit.source.tokens import HIDDEN

_DIRECTIVE = re.compile(r"^[ \t|*+-]*\.\. +([\w:.+-]+?)::(?: |$)", re.MULTILINE)
_CODE = re.compile(
    r"(?:source)?code(?:-block|-cell)?|literalinclude|doctest|test(?:code|output|setup|cleanup)|plot"
    r"|ipython|jupyter-[\w-]+|graphviz|raw|include|prompt|highlight|toctree|mermaid|tikz"
)
_OPTION = re.compile(r":([\w-]+):(?: (.*))?")
_REFERENCE = re.compile(r":eq:`([^`]+)`")
_SETTINGS = {
    "report_level": 5,
    "halt_level": 5,
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "line_length_limit": 10**7,
}


def displays(lines: list[str], label: str | None) -> list[str]:
    """Each run of lines that are not blank as one display, unless an environment spans the gap."""
    lines, depth = list(lines), 0
    filled = [k for k, line in enumerate(lines) if line.strip()]
    is_open = False
    for k, following in zip(filled, [*filled[1:], None], strict=False):
        line, _, comment = re.sub(r"(?<!\\)%", "\0", lines[k], count=1).partition("\0")
        depth += line.count(r"\begin{") - line.count(r"\end{")
        if not is_open:
            line, is_open = rf"\[{line}", True
        if following is None or (following > k + 1 and depth <= 0):
            line, is_open = line + rf" \label{{{label}}}" * bool(label) + r" \]", False
        lines[k] = line + f" %{comment}" * bool(comment)
    return lines


@contextmanager
def _restoring(*registries: dict[str, Any]) -> Iterator[None]:
    """docutils keeps its directives and roles in globals, which Sphinx may be using too."""
    copies = [dict(registry) for registry in registries]
    try:
        yield
    finally:
        for registry, copy in zip(registries, copies, strict=True):
            registry.clear()
            registry.update(copy)


def as_tex(text: str) -> tuple[str, list[tuple[int, str]]]:
    """The text, line for line, and the lines where mathematics may have been missed."""
    from docutils import frontend, nodes, utils  # slow to load, and most documents are not this
    from docutils.parsers import rst
    from docutils.parsers.rst import directives, roles

    source = text.split("\n")
    lines = [""] * (len(source) + 1)
    problems: list[tuple[int, str]] = []

    class AnyDirective(rst.Directive):
        """Sphinx and its extensions add directives without end. Most hold more text."""

        has_content: ClassVar[bool] = True

        def run(self) -> list[Any]:
            body = list(self.content)
            if self.name.lower() == "math":
                options = [_OPTION.fullmatch(line.strip()) for line in body]
                label = next((o[2] for o in options if o and o[1] in ("label", "name")), None)
                body = ["" if option else line for option, line in zip(options, body, strict=True)]
                for k, line in enumerate(displays(body, label)):
                    lines[min(self.content_offset + k, len(source))] += line
            elif not _CODE.fullmatch(self.name.lower()):
                inside = nodes.container()
                self.state.nested_parse(self.content, self.content_offset, inside)
                return [inside]
            return []

    settings = frontend.get_default_settings(rst.Parser)
    vars(settings).update(_SETTINGS)
    document = utils.new_document("", settings)
    try:
        with _restoring(vars(directives)["_directives"], vars(roles)["_roles"]):
            for name in set(map(str.lower, _DIRECTIVE.findall(text))) - {"role", "default-role"}:
                directives.register_directive(name, AnyDirective)
            rst.Parser().parse(text, document)
    except RecursionError:
        return "", [(1, "it is nested too deeply to read")]

    for node in document.findall(nodes.TextElement):
        line = (node.line or node.parent.line or 1) - isinstance(node, nodes.title)
        if isinstance(node.parent, nodes.system_message):
            if isinstance(node, nodes.literal_block) and re.search(
                "(?i)math::|:math:", node.astext()
            ):
                cause = " ".join(node.parent[0].astext().split())
                problems.append((node.parent.get("line", 1), f"it is not valid: {cause}"))
        elif isinstance(node, nodes.comment):
            if re.match(r"derive:\s*(?:skip|assume)\b", node.astext()):
                said = node.astext().split("\n")
                near = range(max(line - 2 - len(said), 0), len(source))
                at = next((k for k in near if said[0] in source[k] and not lines[k]), line)
                lines[at] += f"% {' '.join(said)}"
        elif not isinstance(node, nodes.Inline | nodes.FixedTextElement):
            pieces = [
                rf"\({part.astext()}\)"
                if isinstance(part, nodes.math)
                else _REFERENCE.sub(r"\\eqref{\1}", re.sub(r"[\\$%{}#]", " ", part.astext()))
                for part in node.children
            ]
            shown = "# " * isinstance(node, nodes.title) + "".join(pieces)
            for k, content in enumerate(shown.split("\n")):
                lines[min(max(line - 1 + k, 0), len(source))] += f"{content or HIDDEN} "
    return "\n".join(lines[:-1]) + lines[-1], problems

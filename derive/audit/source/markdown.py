"""Markdown and its dialects: code goes, and displays and their labels become TeX's."""

import re
import textwrap
from functools import cache

from markdown_it import MarkdownIt
from mdit_py_plugins.colon_fence import colon_fence_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from derive.audit import limits
from derive.audit.source import rst

HIDDEN_INLINE = re.compile(
    r"(?P<comment><!--.*?(?:-->|(?P<open>\Z)))|\$`(?P<math>[^`]{1,5000})`\$"
    r"|(?:\{math\}|:math:)`(?P<role>[^`]{1,5000})`"
    r"|(?P<ticks>`+)(?!`)(?:[^\n]|\n(?![ \t]*\n)){1,2000}?(?<!`)(?P=ticks)(?!`)|(?P<kept>\\.|`+)",
    re.DOTALL,
)
# MyST directives, and R Markdown's and Quarto's engines, whose body is a program.
_CODE = re.compile(
    r"\{[.=]?(?:code(?:-block|-cell)?|sourcecode|literalinclude|raw(?:-cell)?|mermaid|graphviz|dot"
    r"|tikz|doctest|test(?:code|output|setup|cleanup)|jupyter[\w-]*|ipython\w*|r|rcpp|python\d?"
    r"|julia|bash|sh|sql|stan|js|ojs|css|c|cpp|html|input)(?![\w-])",
    re.IGNORECASE,
)
_OPTION = re.compile(r"\s*:([\w-]+):(.*)")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?m)^(?: {0,3}> ?)+", ""),
        (r"\(\\#(eq:[\w:/-]+)\)", r"\\label{\1}"),  # bookdown
        (r"\$\$[ \t]*\{#(eq[-:][\w:.-]+)[^}\n]{0,200}\}", r"\\label{\1}$$"),  # Quarto
        (r"(?m)\$\$[ \t]*\(([A-Za-z][\w:.-]*)\)[ \t]*$", r"\\label{\1}$$"),  # MyST
        (r"\\@ref\(([\w:/-]+)\)", r"\\eqref{\1}"),
        (r"\{eq\}`([\w:/.-]+)`", r"\\eqref{\1}"),
        (r"(?<!\w)@(eq[-:][\w:-]+)", r"\\eqref{\1}"),
        # Some site builders need each backslash twice, and HTML's own signs as entities.
        (r"(?<!\\)\\\\\(([^\n]{1,2000}?)\\\\\)", r"\\(\1\\)"),
        (r"(?<!\\)\\\\\[(?!-?[\d.]+ ?[a-z]{2}\])([^$]{1,2000}?)\\\\\]", r"\\[\1\\]"),
        (r"&lt;", "<"),
        (r"&gt;", ">"),
        (r"&amp;", "&"),
        (r"&nbsp;", " "),
    )
]


@cache
def _parser() -> MarkdownIt:
    # Authors indent mathematics, and put it in HTML blocks, so neither may hide it.
    parser = MarkdownIt().disable(["code", "html_block", "inline", "reference", "lheading"])
    return parser.use(colon_fence_plugin).use(front_matter_plugin)


def as_tex(text: str) -> tuple[str, list[tuple[int, str]]]:
    """The text, line for line, and the lines where mathematics may have been missed."""
    problems: list[tuple[int, str]] = []
    text = "\n".join(_without_fences(text.split("\n"), 1, problems, 0))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text, problems


def _without_fences(
    lines: list[str], first: int, problems: list[tuple[int, str]], depth: int
) -> list[str]:
    lines = list(lines)
    for token in _parser().parse("\n".join(lines) + "\n"):
        if token.map is None or token.type not in ("fence", "colon_fence", "front_matter"):
            continue
        start, end = token.map[0], min(token.map[1], len(lines))
        if token.type == "front_matter":
            # A YAML header may define macros. Between two rules there may be anything.
            kept = [line if re.search(r"[$\\]", line) else "" for line in lines[start:end]]
            lines[start:end] = kept
            continue
        body, info = token.content.split("\n")[:-1], token.info.strip()
        is_code = token.type == "fence" and (info[:1] != "{" or bool(_CODE.match(info)))
        is_div = token.type == "colon_fence" and info.startswith("{.")  # its classes only style it
        if re.match(r"math\b|\{math\}", info, re.IGNORECASE):
            inside = _displays([info.partition("}")[2], *body])
        elif info.startswith("{eval-rst}"):
            converted, missed = rst.as_tex(textwrap.dedent("\n".join(body)))
            inside = ["", *converted.split("\n")]
            problems += [(first + start + line, problem) for line, problem in missed]
        elif is_code or (_CODE.match(info) and not is_div):
            inside = []
            if len(body) == end - start - 1 and any(re.search(r"\$|\\\[", line) for line in body):
                problems.append((first + start, "this code block is never closed"))
        elif depth < limits.NESTING:
            title = info.partition("}")[2]
            inside = [title, *_without_fences(body, first + start + 1, problems, depth + 1)]
        else:
            inside = []
            problems.append((first + start, f"it is nested past the limit of {limits.NESTING}"))
        lines[start:end] = (inside + [""] * (end - start))[: end - start]
    return lines


def _displays(lines: list[str]) -> list[str]:
    """The body of a math block. Options come first, and blank lines part its equations."""
    label = None
    for k, line in enumerate(lines):
        if option := _OPTION.match(line):
            label, lines[k] = option[2].strip() if option[1] in ("label", "name") else label, ""
        elif line.strip() == "---":
            lines[k] = ""
        elif k and (named := re.fullmatch(r"\s*(?:label|name): *(\S+)\s*", line)):
            label, lines[k] = named[1], ""
        elif k and line.strip():
            break
    return rst.displays(lines, label)

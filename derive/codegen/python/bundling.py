"""Copies into a generated module just the parts of the runtime that it uses."""

import ast
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from derive.codegen.python.wrapping import wrap

_RUNTIME = Path(__file__).parent.parent / "runtime"


@dataclass(frozen=True)
class _Definition:
    source: str
    mentions: frozenset[str]
    is_short: bool
    file: str
    methods: tuple[tuple[str, "_Definition"], ...] = ()  # each is carried only if it is mentioned
    is_constant: bool = False  # a value that is made of no other definition

    def parts(self, needed: set[str]) -> list["_Definition"]:
        return [self, *(method for name, method in self.methods if f".{name}" in needed)]


@dataclass(frozen=True)
class Bundle:
    imports: str
    helpers: str


def _mentions(tree: ast.AST) -> frozenset[str]:
    """Its names, and after a dot, its attributes and the strings that `getattr` may be given."""
    nodes = list(ast.walk(tree))
    return frozenset(
        [node.id for node in nodes if isinstance(node, ast.Name)]
        + [f".{node.attr}" for node in nodes if isinstance(node, ast.Attribute)]
        + [f".{node.value!s}" for node in nodes if isinstance(node, ast.Constant)]
    )


def _definition(node: ast.stmt, lines: list[str], file: str) -> _Definition:
    """With the comments above it. A named tuple's methods follow its fields, and stand apart."""
    start = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1
    while lines[start - 1].lstrip().startswith("#"):
        start -= 1
    end, methods = node.end_lineno, list[tuple[str, _Definition]]()
    if isinstance(node, ast.ClassDef) and list(map(ast.unparse, node.bases)) == ["NamedTuple"]:
        while isinstance(last := node.body[-1], ast.FunctionDef) and last.name[0] != "_":
            methods.insert(0, (last.name, _definition(node.body.pop(), lines, file)))
            end = node.body[-1].end_lineno
    short = not isinstance(node, ast.FunctionDef | ast.ClassDef)
    return _Definition("\n".join(lines[start:end]), _mentions(node), short, file, tuple(methods))


@cache
def _read(files: tuple[str, ...]) -> tuple[dict[str, _Definition], dict[str, tuple[str, str]]]:
    """The top-level definitions of these files, and what they import from outside the runtime."""
    definitions: dict[str, _Definition] = {}
    imports = {}
    for file in files:
        text = (_RUNTIME / file).read_text(encoding="utf-8")
        lines = text.splitlines()
        for node in ast.parse(text).body[1:]:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    imports[alias.asname or alias.name.split(".")[0]] = (
                        alias.name,
                        ast.unparse(node),
                    )
            elif isinstance(node, ast.ImportFrom):
                if node.module and not node.module.startswith(("derive", "__future__")):
                    imports |= {
                        a.asname or a.name: (node.module, ast.unparse(a)) for a in node.names
                    }
                else:
                    for alias in node.names:
                        if alias.asname:
                            definitions = _renamed(definitions, alias.name, alias.asname)
            else:
                definition = _definition(node, lines, file)
                name = re.search(r"^(?:def |class )?(\w+)", definition.source, re.MULTILINE)
                assert name is not None
                definitions.pop(name[1], None)  # an override follows what it is made from
                value = getattr(node, "value", None)
                if value and not any(x[0] == "_" or x in definitions for x in _mentions(value)):
                    definition = replace(definition, is_constant=True)
                definitions[name[1]] = definition
    return definitions, imports


def _renamed(definitions: dict[str, _Definition], old: str, new: str) -> dict[str, _Definition]:
    """`import old as new` keeps a function within reach of the file that overrides it."""
    source = definitions[old].source.replace(f"def {old}(", f"def {new}(")
    lines = source.splitlines()
    for k, line in enumerate(lines):
        if line.startswith("def ") and not line.endswith("("):
            signature, arrow, returns = line.removeprefix("def ").partition(" -> ")
            lines[k] = "\n".join(wrap("def ", signature, "", arrow + returns))
    moved = replace(definitions[old], source="\n".join(lines))
    return dict((new, moved) if item[0] == old else item for item in definitions.items())


def _needed(definitions: dict[str, _Definition], code: str) -> set[str]:
    needed, known = set(_mentions(ast.parse(code))), 0
    while len(needed) > known:
        known = len(needed)
        for name in needed & definitions.keys():
            needed.update(*(part.mentions for part in definitions[name].parts(needed)))
    return needed


def functions_used(files: Sequence[str], among: Sequence[str], code: str) -> list[str]:
    """The functions that a bundle of `files` takes from some of them."""
    definitions = _read(tuple(files))[0]
    needed = _needed(definitions, code)
    taken = ((name, x) for name, x in definitions.items() if name in needed and not x.is_short)
    return [name for name, definition in taken if definition.file in among]


def bundle(files: Sequence[str], code: str) -> Bundle:
    """What `code` needs from these files of the runtime. A later file overrides an earlier one."""
    definitions, imports = _read(tuple(files))
    needed = _needed(definitions, code)
    chosen = [definition for name, definition in definitions.items() if name in needed]
    chosen.sort(key=lambda x: not x.is_constant)  # those stand together, at the top
    helpers = ""
    for previous, definition in zip([None, *chosen], chosen, strict=False):
        together = previous is not None and previous.is_short and definition.is_short
        helpers += "" if previous is None else "\n" if together else "\n\n\n"
        helpers += "\n\n".join(part.source for part in definition.parts(needed))
    return Bundle(_import_block([imports[name] for name in needed & imports.keys()]), helpers)


def _import_block(imports: list[tuple[str, str]]) -> str:
    """Sorted as isort does: the standard library first, and `import` before `from`."""
    blocks = []
    for standard in (True, False):
        own = [i for i in imports if (i[0].split(".")[0] in sys.stdlib_module_names) == standard]
        lines = [text for _, text in sorted(own) if text.startswith("import ")]
        for module in sorted({module for module, text in own if not text.startswith("import ")}):
            names = {text for m, text in own if m == module and not text.startswith("import ")}
            ordered = sorted(
                names, key=lambda name: (not name.isupper(), name[0].islower(), name.lower())
            )
            lines.append(f"from {module} import {', '.join(ordered)}")
        blocks.append("\n".join(lines))
    return "\n\n".join(filter(None, blocks))

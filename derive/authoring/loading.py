"""Runs a derivation file, built-in or a user's, and returns what it defines."""

import ast
import contextlib
import functools
import re
import sys
import traceback
import types
from dataclasses import dataclass
from pathlib import Path

import sympy

from derive.authoring.as_typed import guarded
from derive.authoring.catalogue import source_of
from derive.authoring.derivation import Derivation, record_of
from derive.authoring.equality import compared, comparisons_in_formulas
from derive.authoring.exact import Literal
from derive.authoring.helpers import Helpers
from derive.core import nodes
from derive.core.errors import DerivationError
from derive.core.record import Record

_LITERAL, _GUARDED = "__derive_literal__", "__derive_guarded__"
_COMPARED = "__derive_compared__"


@dataclass(frozen=True)
class Loaded:
    derivation: Record
    what: str  # how to name it on a command line, without this machine's folders
    summary: str  # the file's docstring
    only: tuple[str, ...] = ()  # the names that --only has cut it down to
    cautions: tuple[DerivationError, ...] = ()  # where it may not mean what it seems to


def load(what: str) -> Loaded:
    """`what` is a built-in derivation's name or the path of a Python file."""
    return _run(source_of(what), Path(what).name)


class _AsTyped(ast.NodeTransformer):
    """Makes `0.1` and `1/3` mean what they say, and keeps a watch on calls to SymPy."""

    def __init__(self, tree: ast.AST) -> None:
        self.comparisons = comparisons_in_formulas(tree)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if node not in self.comparisons:
            return node
        arguments = [node.left, *node.comparators, ast.Constant(type(node.ops[0]).__name__)]
        return ast.copy_location(ast.Call(ast.Name(_COMPARED, ast.Load()), arguments, []), node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        guarded = ast.Call(ast.Name(_GUARDED, ast.Load()), [node.func], [])
        node.func = ast.copy_location(guarded, node.func)
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, float) and abs(node.value) != float("inf"):
            return _literal(repr(node.value), node)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        whole = isinstance(node.left, ast.Constant) and type(node.left.value) is int
        if whole and isinstance(node.op, ast.Div | ast.Pow) and _may_give_a_fraction(node):
            node.left = _literal(ast.unparse(node.left), node.left)
        return node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.AST:
        return node


def _may_give_a_fraction(node: ast.BinOp) -> bool:
    return isinstance(node.op, ast.Div) or isinstance(node.right, ast.UnaryOp)


def _literal(text: str, place: ast.AST) -> ast.expr:
    call = ast.Call(ast.Name(_LITERAL, ast.Load()), [ast.Constant(text)], [])
    return ast.copy_location(call, place)


def _run(path: Path, what: str) -> Loaded:
    try:
        tree = ast.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise DerivationError(f"cannot read {path}: {error.strerror}") from error
    except (SyntaxError, ValueError) as error:
        where = f"{path}:{getattr(error, 'lineno', None) or 1}"
        raise DerivationError(f"not valid Python: {getattr(error, 'msg', error)}", where) from error
    code = compile(ast.fix_missing_locations(_AsTyped(tree).visit(tree)), str(path), "exec")
    module = types.ModuleType(f"_derivation_{path.stem}")
    cautions: list[DerivationError] = []
    watch = functools.partial(guarded, cautions)
    vars(module).update({_LITERAL: Literal, _GUARDED: watch, _COMPARED: compared})
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    helpers = Helpers(path.parent)
    try:
        # What the file prints must not end up inside a JSON report.
        with contextlib.redirect_stdout(sys.stderr), helpers.importable():
            exec(code, vars(module))
    except (Exception, SystemExit) as error:
        raise _located(error, {str(path), *helpers.files}) from error
    found = {id(value): value for value in vars(module).values() if isinstance(value, Derivation)}
    if len(found) != 1:
        problem = f"{len(found)} derivations" if found else "no derivation"
        hint = "" if found else ". Patterns pass over a helper whose name starts with _"
        raise DerivationError(
            f"the file defines {problem}; it needs one, as in d = Derivation('name'){hint}",
            f"{path}:1",
        )
    (derivation,) = found.values()
    if not derivation._equations():
        raise DerivationError("the derivation has no equation to check", derivation._where)
    summary = (module.__doc__ or "").strip()
    return Loaded(record_of(derivation), what, summary, cautions=tuple(cautions))


def _located(error: BaseException, files: set[str]) -> DerivationError:
    """At the innermost line of the author's own files."""
    *_, frame = (f for f in traceback.extract_tb(error.__traceback__) if f.filename in files)
    where = f"{frame.filename}:{frame.lineno}"
    if isinstance(error, DerivationError):
        return error if error.where else DerivationError(str(error), where)
    message = " ".join(str(error).split())
    indexed = re.fullmatch(r"'(\w+)' object is not subscriptable", message)
    if indexed and (hasattr(sympy, indexed[1]) or hasattr(nodes, indexed[1])):
        message += "; only an input or a named quantity can be indexed, so name it with d.let"
    return DerivationError(f"{type(error).__name__}: {message}", where)

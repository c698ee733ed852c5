"""Rules of the design that the import contracts cannot state."""

import ast
import graphlib
from collections import Counter, defaultdict

from support import ROOT

FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((ROOT / "derive").rglob("*.py"))
}
TREES = {name: ast.parse(path.read_bytes()) for name, path in FILES.items()}
THIRD_PARTY = ("_replace", "_fields", "_make", "_print")  # of named tuples and SymPy's printers


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module in FILES:
            parts = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (part if part in FILES else node.module for part in parts)


def test_no_files_import_each_other_in_a_circle():
    needs = {name: set(imported(tree)) - {name} for name, tree in TREES.items()}
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) == len(FILES)


def test_no_package_reads_the_private_attributes_of_another():
    makers, readers = defaultdict(set), []
    for name, tree in TREES.items():
        package = ".".join(name.split(".")[:2])
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                makers[node.name].add(package)
            elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                makers[node.target.id].add(package)
            elif isinstance(node, ast.Attribute) and node.attr[0] == "_" != node.attr[-1]:
                if isinstance(node.ctx, ast.Store):
                    makers[node.attr].add(package)
                elif node.attr not in THIRD_PARTY:
                    readers.append((package, name, node.attr))
    foreign = [(n, x) for package, n, x in readers if makers[x] and package not in makers[x]]
    assert not foreign, sorted(set(foreign))


def test_no_class_name_is_defined_twice():
    """An author's `Axis` and `Derivation` are faces of the engine's. Runtimes override by name."""
    trees = (tree for name, tree in TREES.items() if ".runtime." not in name)
    classes = (node for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    counts = Counter(node.name for node in classes if not node.name.startswith("_"))
    assert {name for name, count in counts.items() if count > 1} == {"Axis", "Derivation"}


def kinds_listed(tree):
    """The names in each union, tuple or call such as `has`, but not in a rule's entry."""
    for node in ast.iter_child_nodes(tree):
        called = getattr(getattr(node, "func", None), "attr", None)
        if called in ("has", "atoms", "contains") or isinstance(node, ast.BinOp | ast.Tuple):
            yield {getattr(part, "id", getattr(part, "attr", "")) for part in ast.walk(node)}
        if called not in ("rule", "refuse"):
            yield from kinds_listed(node)


def test_no_walker_lists_the_members_of_a_family():
    """A new member would be missed there, so it asks for `Accumulation` or `Solution`."""
    families = [{"Summation", "Integral"}, {"Summation", "Expectation"}, {"Root", "Argmax"}]
    listing = {
        name
        for name, tree in TREES.items()
        if ".audit." not in name
        and any(family <= kinds for kinds in kinds_listed(tree) for family in families)
    }
    # These two treat each member in a way of its own, and leave any other to the stage's table.
    assert listing == {"derive.calculus.worksheet", "derive.codegen.passes.formulas"}

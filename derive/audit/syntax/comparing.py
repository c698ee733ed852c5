"""Where two formulas differ."""

from dataclasses import replace

from derive.audit.syntax.trees import Tree, made, number


def differing_parts(left: Tree, right: Tree) -> tuple[Tree, Tree]:
    """What is left of two sides without all that they share. If these are equal, the sides are."""
    left, right = left.core, right.core
    for kind, nothing in (("add", 0), ("multiply", 1)):
        ours, theirs = list(left.flat(kind)), list(right.flat(kind))
        count = len(ours) + len(theirs)
        for end in (0, -1) if kind == "multiply" else ():  # matrices cancel only at the ends
            while ours and theirs and ours[end].form == theirs[end].form:
                del ours[end], theirs[end]
        for term in list(ours) if kind == "add" else ():
            if twin := next((other for other in theirs if other.form == term.form), None):
                ours.remove(term)
                theirs.remove(twin)
        if (
            (ours or theirs)
            and len(ours) + len(theirs) < count
            and not any(n.kind == "label" for n in (*ours, *theirs))
        ):
            first, second = (made(kind, *own) if own else number(nothing) for own in (ours, theirs))
            return differing_parts(first, second)
    if replace(left, kids=()).form == replace(right, kids=()).form and len(left.kids) == len(
        right.kids
    ):
        pairs = [(a, b) for a, b in zip(left.kids, right.kids, strict=True) if a.form != b.form]
        if (
            len(pairs) == 1
            and left.kind not in ("name", "term", "call")
            and not {"label", "none"} & {own.kind for own in pairs[0]}
        ):
            return differing_parts(*pairs[0])
    return left, right

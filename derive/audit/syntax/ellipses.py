"""Reads a_1 + ... + a_n as the sum that it stands for."""

from dataclasses import replace

from derive.audit.limits import Unmodelled
from derive.audit.syntax.trees import Tree, letter, made, negated, number

DOTS = Tree("label", r"\dots")
_INDEX = letter(r"\iota")


def closed(kind: str, parts: list[Tree]) -> Tree:
    """`kind` is add or multiply. One run of the parts may be elided."""
    if DOTS not in parts:
        return made(kind, *parts)
    at = parts.index(DOTS)
    before, after = parts[:at], parts[at + 1 :]
    if kind == "add" and not after and (series := _series(before)):
        return series
    if before[1:] and after and DOTS not in after and (step := _step(*before[-2:])):
        # As in n (n - 1) ... (n - k + 1).
        first, *rest = after[0].flat("add")
        if first.form != before[-2].form or not rest:
            raise Unmodelled(r"the pattern at \dots is not plain")
        count = made("add", *(rest if step > 0 else map(negated, rest)))
        body = made("add", first, _INDEX if step > 0 else negated(_INDEX))
        run = made("sum" if kind == "add" else "product", _INDEX, number(0), count, body)
        return made(kind, *before[:-2], Tree("group", "(", (run,)), *after[1:])
    if before and after and DOTS not in after:
        ends: list[tuple[Tree, Tree]] = []
        body = _common(before[-1], after[0], ends)
        if len({(low.form, high.form) for low, high in ends}) == 1 and ends[0][0].text.isdigit():
            low, high = ends[0]
            # The term before must fit too, or the step may not be 1.
            earlier = body.replaced({_INDEX: number(int(low.text) - 1)}).form
            if body is not _INDEX or (len(before) > 1 and before[-2].form == earlier):
                run = made("sum" if kind == "add" else "product", _INDEX, low, high, body)
                return made(kind, *before[:-1], Tree("group", "(", (run,)), *after[1:])
    raise Unmodelled(r"the pattern at \dots is not plain")


def _step(first: Tree, second: Tree) -> int:
    """1 or -1 if the second is written as the first plus that, and else 0."""
    steps = {1: number(1), -1: made("neg", number(1))}
    return next((k for k, own in steps.items() if made("add", first, own).form == second.form), 0)


def _series(terms: list[Tree]) -> Tree | None:
    """As 1 + x + x^2/2! + x^3/3! + ..., whose last two terms show how it goes on."""
    if len(terms) < 3:
        return None
    signs = [term.kind == "neg" for term in terms[-3:]]
    first, last = (term.kids[0] if term.kind == "neg" else term for term in terms[-2:])
    ends: list[tuple[Tree, Tree]] = []
    body = _common(first, last, ends)
    pairs = {(low.text, high.text) for low, high in ends}
    if len(pairs) != 1 or not all(end.text.isdigit() for pair in ends for end in pair):
        return None
    ((low, high),) = pairs
    # Bare numbers, as in 1/2 + 1/4 + ..., may go on in many ways.
    scripts = (n.kids[n.kind == "power" :] for n in body.nodes if n.kind in ("power", "name"))
    if signs[0] != signs[2] or int(high) <= int(low) or not any(_INDEX in s for s in scripts):
        return None
    step = made("multiply", number(int(high) - int(low)), _INDEX)
    body = body.replaced({_INDEX: made("add", number(low), step)})
    if signs[1] != signs[2]:
        body = made("multiply", made("power", made("neg", number(1)), _INDEX), body)
    run = made("sum", _INDEX, number(0), letter(r"\infty"), body)
    return made("add", *terms[:-2], made("neg", run) if signs[1] else Tree("group", "(", (run,)))


def _common(first: Tree, last: Tree, ends: list[tuple[Tree, Tree]]) -> Tree:
    if first.form == last.form:
        return first
    if first.kids and (first.kind, first.text, len(first.kids)) == (
        last.kind,
        last.text,
        len(last.kids),
    ):
        kids = tuple(_common(a, b, ends) for a, b in zip(first.kids, last.kids, strict=True))
        return replace(first, kids=kids)
    ends.append((first, last))
    return _INDEX

"""Tells the calculus's typed steps: integrals, roots, maxima, and an author's own chain."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import rebuild
from derive.calculus.work import Step, StepRule, Work
from derive.core import nodes
from derive.core.chance import AVERAGES, Statistic
from derive.core.entries import Claim, Equation
from derive.core.graph import Graph
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.functions import record_of
from derive.printing.laws import call_of
from derive.printing.shortening.shortener import Shortener
from derive.printing.sums import as_products
from derive.printing.symbols import BetweenEnds, typed_side, without_bits
from derive.printing.working.lines import Line, Passage, Words, Working, enumeration, words
from derive.printing.working.ordered import along_the_axis
from derive.verify.lines import LineCheck

Link = tuple[Expr, Words]  # a side of a chain, and why it equals the one before

_LONGEST = 45  # symbols, in a side that only shows how the next came about


class Algebra:
    """The verifier has proved each step. A side that is tidied for print is proved again."""

    def __init__(self, equation: Equation, shortener: Shortener, check: LineCheck) -> None:
        self._equation, self._shortener, self._check = equation, shortener, check
        self._sheet = shortener.sheet
        self._steps = self._sheet.work(equation).steps
        self._free = equation.for_all if isinstance(equation, Claim) else ()

    def working(self, result: Line) -> Working:
        """`result` is the equation alone, from its left side to its printed form."""
        definition = getattr(self._equation, "definition", None)
        if isinstance(self._equation, Quantity) and isinstance(definition, nodes.Root):
            return self._root(self._equation, result)
        if isinstance(definition, nodes.Argmax):
            return self._maximum(definition, result)
        for step in self._steps:
            if step.rule is StepRule.COMPARE and step is self._steps[1]:
                return self._comparison(step, result)
        return self._chain(result)

    def _chain(self, result: Line) -> Working:
        equation, last = self._equation, result.sides[-1]
        is_claim = isinstance(equation, Claim)
        start = (*[equation] * (not is_claim), typed_side(equation))
        sums = self._summing(self._steps[0], start[-1]) or self._in_order(result)
        sums = sums or self._averaging(self._steps[0], start[-1])
        links = sums + self._links(self._steps[1:], self._steps[0].after)
        if self._steps[0].before.has(nodes.Slope) and self._steps[0].after.has(sp.Integral):
            inside = self._tidy(self._steps[0].after)
            if self._confirms(inside, self._steps[-1].after):
                links.insert(0, (inside, Words("under the integral sign")))
        if result.relation == "=" and links and self._steps[-1].rule is not StepRule.REWRITE:
            if (
                self._steps[-1].after == self._sheet.resolve(without_bits(last), Work())
                or not is_claim
            ):
                links[-1] = last, links[-1][1]
        previous = links[-1][0] if links else start[-1]
        if previous != last:
            links.append((last, _rewriting(previous, last) if result.relation == "=" else Words()))
        is_worked = sums or any(step.rule is not StepRule.REWRITE for step in self._steps[1:])
        if len(links) < 2 and not is_worked:
            return Working((Passage(Words(), (result,)),))
        reasons = (*[Words()] * (len(start) - 1), *(reason for _, reason in links))
        line = replace(result, sides=(*start, *(side for side, _ in links)), reasons=reasons)
        is_integral = any(step.before.has(sp.Integral) for step in self._steps)
        heading = words("The integral {}", equation) if is_integral and not is_claim else Words()
        if isinstance(start[-1], Statistic) and not is_claim:
            kind = call_of(start[-1])[0].replace("kl", "divergence")
            heading = words(f"The {kind} {{}}", equation)
        return Working((Passage(Words("Step by step,"), (line,)),), heading)

    def _summing(self, step: Step, typed: Expr) -> list[Link]:
        """The sums in `typed` as sums that are known by name, and then their values."""
        parts = [x for x in step.parts if x.rule is StepRule.SUM and typed.has(x.before)]
        if not parts:
            return []
        names = " and ".join(dict.fromkeys(name for part in parts for name in part.used[1]))
        known = typed.xreplace({part.before: part.used[0] for part in parts})
        links = [(self._tidy(step.after), Words(f"by {names}"))]
        if str(known) != str(typed) and self._shortener.length(known) < 2 * _LONGEST:
            links.insert(0, (known, Words("as differences" if "telesc" in names else "reindexing")))
        return [link for link in links if self._confirms(link[0], step.after)]

    def _in_order(self, result: Line) -> list[Link]:
        """For an identity along an ordered axis, if its author gave no steps."""
        claim = self._equation
        if not isinstance(claim, Claim) or claim.relation != "=" or claim.steps or claim.at:
            return []
        left, right = result.sides
        links = [link for link in along_the_axis(left, right) if link[0] != left]
        is_sound = all(
            side == right or (self._shortener.proves(side, left) and self._confirms(side, left))
            for side, _ in links
        )
        return [x for k, x in enumerate(links) if is_sound and x[0] not in dict(links[:k])]

    def _averaging(self, step: Step, typed: Expr) -> list[Link]:
        """The forms that one statistic passes through, or else the values of several."""
        parts = [x for x in step.parts if x.rule is StepRule.AVERAGE and typed.has(x.before)]
        links: list[Link] = []
        for form, why, *names in parts[0].used if len(parts) == 1 else ():
            side = typed.xreplace({parts[0].before: form})
            is_new = str(side) != str(links[-1][0] if links else typed) and form.has(*AVERAGES)
            if is_new and sp.count_ops(side) < _LONGEST and self._confirms(side, step.after):
                links.append((as_products(side), words(why, *names)))
        laws = dict.fromkeys(
            law.in_words or type(law).__name__ for part in parts for _, law in part.before.chain
        )
        why = f"by the {enumeration(list(laws))} law{'s' * (len(laws) > 1)}" if parts else ""
        return [*links, (self._tidy(step.after), Words(why))] if parts else []

    def _links(self, steps: Sequence[Step], start: Expr) -> list[Link]:
        """The sides that these steps pass through, as far as the oracle confirms them."""
        links: list[Link] = []
        for previous, step in zip((None, *steps), steps, strict=False):
            if (
                step.rule is StepRule.REWRITE
                and getattr(previous, "rule", None) is StepRule.INTEGRATE
            ):
                links[-1] = step.used[0], links[-1][1]  # the author's form of the same value
            else:
                links += self._shown(step)
        value = steps[-1].after if steps else start
        return [link for link in links if link[0] == value or self._confirms(link[0], value)]

    def _confirms(self, side: Expr, value: Expr) -> bool:
        side = without_bits(side).replace(BetweenEnds, _as_limits)
        if isinstance(self._equation, Claim):
            side = self._sheet.sides(replace(self._equation, left=side))[0]
        return self._check.confirms(side, value, free=self._free)

    def _shown(self, step: Step) -> Iterator[Link]:
        match step.rule:
            case StepRule.REWRITE:
                yield step.used[0], _rewriting(step.before, step.used[0])
            case StepRule.SUBSTITUTE:
                old, value = step.used
                yield self._tidy(step.after), words("substituting {} for {}", value, old)
            case StepRule.REFLECT:
                yield self._tidy(step.after), Words("by symmetry")
            case StepRule.USE:
                yield self._tidy(step.after), words("by {}", step.used[0])
            case StepRule.COMPARE:
                yield step.after, words("equal slopes in {}, and equal at {}", *step.used)
            case _:
                yield from self._integration(step)

    def _integration(self, step: Step) -> Iterator[Link]:
        """The range in pieces, each antiderivative between its ends, and then the value."""
        parts = [part for part in step.parts if part.before.function != 0]
        found = [part for part in parts if part.rule is StepRule.ANTIDERIVATIVE]
        reason = Words("integrating" if found or not parts else "a standard integral")
        integrals = step.before.atoms(sp.Integral)
        if parts and len(integrals) == 1:
            (whole,) = integrals

            def put_in(pieces: Iterator[Expr]) -> Expr:
                return step.before.xreplace({whole: sp.Add(*pieces)})

            if self._shortener.proves(step.after, put_in(part.after for part in parts)):
                if any(part.before.limits[0][1:] != whole.limits[0][1:] for part in parts):
                    split = "splitting the range" if len(parts) > 1 else "dropping where it is 0"
                    yield self._tidy(put_in(part.before for part in parts)), Words(split)
                ends = put_in(
                    self._between(part) if part in found else part.after for part in parts
                )
                if found and self._shortener.length(ends) < _LONGEST:
                    yield ends, Words("antiderivative")
                    reason = Words("evaluating")
        yield self._tidy(step.after), reason

    def _between(self, step: Step) -> Expr:
        ((var, low, high),) = step.before.limits
        return BetweenEnds(self._under(var, step.used[0]), var, low, high)

    def _tidy(self, expr: Expr) -> Expr:
        if isinstance(expr, sp.Integral):
            return sp.Integral(self._under(expr.variables[0], expr.function), *expr.limits)
        return rebuild(expr, self._tidy) if expr.has(sp.Integral) else self._under(None, expr)

    def _under(self, var: Var | None, expr: Expr) -> Expr:
        """Shortened, with the bound variable and a claim's free names as unknowns."""
        if not expr.args:
            return expr
        if self._free or expr.has(sp.Integral):  # other names would not move with them
            return self._shortener.tidied(expr)
        if var is None:
            return self._shortener.step(expr)
        unknown = Var(f"{var.name}'", **var.assumptions0)
        unknown.domain = var.domain
        return self._shortener.step(expr.xreplace({var: unknown})).xreplace({unknown: var})

    def _comparison(self, step: Step, result: Line) -> Working:
        """Two sides with one derivative, and one value at one point."""
        var, point = step.used
        split = next(k for k, part in enumerate(step.parts) if part.rule is StepRule.EVALUATE)
        typed = self._sheet.sides(self._equation)[0]
        lefts = nodes.Slope(typed, var), nodes.At.of(typed, {var: point})
        leads = (
            words("Both sides have the same derivative in {}, namely", var),
            words("and where {} is {}, both are", var, point),
        )
        passages = []
        for left, lead, (first, *rest) in zip(
            lefts, leads, (step.parts[:split], step.parts[split:]), strict=True
        ):
            if not self._check.confirms(left, (rest or [first])[-1].after, free=self._free):
                return self._chain(result)
            links = [(self._tidy(first.after), Words()), *self._links(rest, first.after)]
            sides, reasons = zip(*links, strict=True)
            line = Line(f"{result.key}: {left}", (left, *sides), reasons=reasons)
            passages.append(Passage(lead, (line,)))
        joint = words("as its sides have one derivative in {}, and agree at one point:", var)
        return Working((*passages, Passage(Words("Hence"), (result,))), joint=joint)

    def _root(self, name: Quantity, result: Line) -> Working:
        unknown = name.definition.args[1]
        if isinstance(self._sheet.result(name), nodes.Root):
            return Working((Passage(words("Let {} be the solution of", name), (result,)),))
        line = Line(f"{result.key}: its equation", at_its_root(name, self._sheet.graph))
        if not self._check.confirms(*line.sides):
            return Working((Passage(words("Solving for {} gives", unknown), (result,)),))
        passages = (
            Passage(words("Let {} be the solution of", name), (line,)),
            Passage(Words("Inverting this gives"), (result,)),
        )
        return Working(passages, words("Solving for {}", name), Words("which solves"))

    def _maximum(self, node: nodes.Argmax, result: Line) -> Working:
        objective, parameters, which = node.args
        parts = self._steps[0].parts if self._steps else ()
        is_logged = any(part.rule is StepRule.LOGARITHM for part in parts)
        bests = dict(part.used for part in parts if part.rule is StepRule.STATIONARY)
        is_alone = not bests.get(parameters[which], node).has(*parameters)
        solved = list(parameters[: which + 1] if is_alone else parameters)
        lines = []
        for parameter in solved:
            left = nodes.Slope(sp.log(objective) if is_logged else objective, parameter)
            slope = self._shortener.step(self._sheet.resolve(left, Work()))
            if self._check.confirms(left, without_bits(slope)):
                lines.append(Line(str(left), (left, slope)))
        if len(lines) < len(solved):
            lead = words("The maximum over {} is at", list(parameters))
            return Working((Passage(lead, (result,)),))
        how = "take the logarithm and differentiate" if is_logged else "differentiate"
        it = "this slope" if len(lines) == 1 else "each slope"
        own = replace(result, uses=tuple(line.key for line in lines))
        passages = (
            Passage(words(f"To maximise over {{}}, {how}:", parameters[which]), tuple(lines)),
            Passage(
                words(f"Setting {it} to 0 and solving for {{}} gives", parameters[which]), (own,)
            ),
        )
        return Working(
            passages, Words("The maximum"), Words("as one finds by setting the slope to 0 in")
        )


def at_its_root(name: Quantity, graph: Graph) -> tuple[Expr, Expr]:
    """The two sides of the equation that defines a root, with the root's name put in."""
    residual, unknown = name.definition.args
    varying, constant = sp.sift(
        sp.Add.make_args(residual), lambda term: unknown in graph.reach(term), binary=True
    )
    left = sp.Add(*varying)
    names = [other for other in left.atoms(Quantity) if unknown in graph.reach(other)]
    if left.has(nodes.At, nodes.Read, nodes.Slope, sp.Integral, sp.Limit) or name.axes:
        return nodes.At.of(left, {unknown: name}), -sp.Add(*constant)
    calls = {other: nodes.At.of(other, {unknown: name}) for other in names}
    return left.xreplace({unknown: name, **calls}), -sp.Add(*constant)


def _as_limits(function: Expr, var: Var, low: Expr, high: Expr) -> Expr:
    return sp.Limit(function, var, high, "-") - sp.Limit(function, var, low, "+")


def _rewriting(before: Expr, after: Expr) -> Words:
    """What tells one form from the next: a name, a function, or only the arrangement."""
    names = sorted(before.atoms(Quantity) ^ after.atoms(Quantity), key=lambda var: var.serial)
    if 0 < len(names) <= 3:
        return words(f"by the definition{'s' * (len(names) > 1)} of {{}}", names)
    heads = [
        {type(call) for call in x.atoms(sp.Function) if record_of(call)} for x in (before, after)
    ]
    spelled = [head for head in heads[0] ^ heads[1] if hasattr(head, "spelled_out")]
    if len(spelled) == 1 and not names:
        return words("by the definition of {}", spelled[0])
    return Words("rearranging")

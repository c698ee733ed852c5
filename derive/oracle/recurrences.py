"""A recurrence, one position after another."""

import sympy as sp

from derive.core.recurrences import Recurrence
from derive.core.variable import Var
from derive.oracle.compiler import Compiler
from derive.oracle.frame import Compiled, Frame, Place, Source
from derive.oracle.special import Real, Undefined

_DEEPEST = 4  # positions that one entry may reach back through by nested calls


def one_step_after_another(compiler: Compiler, node: Recurrence) -> Compiled:
    start, step, axis, direction = (
        compiler(node.start),
        compiler(node.step),
        node.axis,
        node.direction,
    )
    reach, axes = compiler.graph.reach(node), node.before.dimensions
    stray = compiler.graph.axes(sp.Tuple(node.start, node.step)) - node.before.axes

    def before_in(frame: Frame) -> dict[Var, Source]:
        return {node.before: lambda at: entry(frame, {**at, axis: at[axis] - direction})}

    def key(place: Place) -> tuple[object, ...]:
        return (entry, *[place[each] for each in axes])

    def entry(frame: Frame, place: Place) -> Real:
        frame = frame.owner(reach)
        if key(place) in frame.memo:
            return frame.memo[key(place)]
        if axis.base in frame.run.copies:
            raise Undefined("the positions of a recurrence cannot stand for copies")
        if stray:
            raise Undefined(f"a step varies along {min(stray)!r}, and its state does not")
        if before_in not in frame.memo:
            frame.memo[before_in] = frame.binding(before_in)
        origin = 0 if direction > 0 else frame.run.lengths[axis.base] - 1
        missing = [place]
        while (last := missing[-1][axis]) * direction > origin * direction:
            if key(earlier := {**place, axis: last - direction}) in frame.memo:
                break
            missing.append(earlier)
        for at in reversed(missing if len(missing) > _DEEPEST else missing[:1]):
            if key(at) not in frame.memo:
                has_started = at[axis] * direction > origin * direction
                value = step(frame.memo[before_in], at) if has_started else start(frame, at)
                frame.memo[key(at)] = value
        return frame.memo[key(place)]

    return entry

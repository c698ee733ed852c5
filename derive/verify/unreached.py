"""The branches that no test point reached, without those that no input can reach."""

from collections.abc import Iterable

import sympy as sp

from derive.core.graph import Graph
from derive.oracle.tracing import Way
from derive.verify.proof import proves

_OPPOSITE = {">": "<=", ">=": "<", "<": ">=", "<=": ">", "!=": "="}


def possible(graph: Graph, ways: Iterable[Way]) -> list[str]:
    """The condition of each way that is not proved impossible."""
    return list(dict.fromkeys(str(way) for way in ways if not _is_impossible(graph, way)))


def _is_impossible(graph: Graph, way: Way) -> bool:
    conditions = (part for condition in way.needs for part in sp.And.make_args(condition))
    return any(
        part.is_Relational
        and part.rel_op in _OPPOSITE
        and proves(graph, part.lhs, part.rhs, _OPPOSITE[part.rel_op])
        for part in conditions
    )

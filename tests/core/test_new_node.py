"""A node that the toolkit has never seen takes one entry in each stage's table, and no more."""

import numpy as np
import pytest
import sympy as sp
from mpmath import mp

from codegen.lowered import module_of
from derive import Derivation, partial
from derive.authoring.derivation import record_of
from derive.calculus import partials, worksheet
from derive.calculus.rewriting import rebuild
from derive.codegen.passes import flatten
from derive.core import nodes
from derive.latex.algebra import LATEX
from derive.oracle import compiler, enclosure
from derive.printing.notation import Notation
from derive.printing.plain import PLAIN, plain_text
from derive.verify import rules as prover
from derive.verify.verifier import Verifier
from support import latex_of


class Energy(nodes.Reduction):
    """The sum of the squares."""

    @property
    def as_a_sum(self):
        return nodes.Total(self.body**2, self.args[1])


@worksheet.RULES.rule(Energy)
def _energy_stays(sheet, node, work):
    return rebuild(node, lambda part: sheet.resolve(part, work))


@partials.RULES.rule(Energy)
def _slope_of_an_energy(walker, node):
    return partials.scaled(walker.of(node.body), 2 * node.size * node.body)


@compiler.RULES.rule(Energy)
def _squares_one_by_one(walker, node):
    return walker.reduction(node, lambda frame, terms: mp.fsum(k * x**2 for x, k in terms))


enclosure.RULES.refuse(Energy, because="there is no bound for an energy")


@prover.RULES.rule(Energy)
def _energy_as_a_sum(reader, node, place):
    return reader(node.as_a_sum, place)


@LATEX.rule(Energy)
def _double_bars(printer, node):
    return rf"\mathcal{{E}}({printer(node.body)})"


@PLAIN.rule(Energy)
def _energy_call(printer, node):
    return f"energy({printer.doprint(node.body)})"


@flatten.RULES.rule(Energy)
def _code_for_an_energy(flattener, node):
    return flattener.flat(node.as_a_sum)


class AtBothEnds(nodes.Accumulation, nodes.Instruction):
    """args[0] where the symbol args[1] is 0, plus the same where it is 1."""

    evaluations = 2

    @property
    def binder(self):
        return nodes.Binder((self.args[1],))

    @property
    def as_a_sum(self):
        return sum(nodes.At.of(self.args[0], {self.args[1]: end}) for end in (0, 1))


@worksheet.RULES.rule(AtBothEnds)
def _one_end_after_the_other(sheet, node, work):
    return sheet.resolve(node.as_a_sum, work)


@compiler.RULES.rule(AtBothEnds)
def _value_at_each_end(walker, node):
    return walker(node.as_a_sum)


@LATEX.rule(AtBothEnds)
def _braces(printer, node):
    return rf"\mathcal{{B}}({printer(node.args[0])})"


@PLAIN.rule(AtBothEnds)
def _ends_call(printer, node):
    return f"ends({printer.doprint(node.args[0])})"


for table in (partials.RULES, enclosure.RULES, prover.RULES, flatten.RULES):
    table.refuse(AtBothEnds, because="the two ends were not worked out")


@pytest.fixture(scope="module")
def record():
    d = Derivation("trial")
    batch = d.batch("B")
    s, t = batch.column("s"), batch.column("t")
    marker = batch.sum(s).args[1]
    loss = d.let("loss", sp.log(1 + Energy(s - t, marker)))
    d.diff("grad", loss, s)
    d.claim("by_hand", partial(loss, s), 2 * (s - t) / (1 + batch.sum((s - t) ** 2)))
    d.claim("sign", Energy(s, marker), 0, relation=">=")
    d.export("energy_loss", [s, t], [loss])
    return record_of(d)


def test_it_is_verified_and_printed(record):
    verifier = Verifier(record)
    assert {verifier.evidence(equation).status for equation in record.equations} == {"proved"}
    assert r"\mathcal{E}(s_i - t_i)" in latex_of(verifier, Notation())["trial/grad.steps.tex"]
    assert plain_text(record.names["loss"].definition) == "log(1 + energy(s - t))"


def test_it_becomes_code(record):
    loss, grad = module_of(record).energy_loss_and_grad([1.0, 4.0], [0.0, 2.0])
    np.testing.assert_allclose([loss, *grad], [np.log(6), 2 / 6, 4 / 6])


def test_its_families_are_all_that_the_other_walkers_need():
    d = Derivation("ends")
    x, k = d.given("x"), d.given("k")
    total = d.let("total", AtBothEnds(sp.exp(k * x), x))
    verifier = Verifier(record_of(d))
    assert verifier.evidence(total).status == "proved"
    assert verifier.definitions.graph.formula(total) == 1 + sp.exp(k)
    files = latex_of(verifier, Notation())
    assert r"\mathcal{B}(" in files["ends/total.tex"] and "= 1 + " in files["ends/total.tex"]
    assert "$x$" not in files["ends.tex"]  # it is bound, so it is no input to introduce


def test_a_new_reduction_is_given_no_sign():
    batch = Derivation("signs").batch("B")
    terms = batch.sum(sp.exp(batch.column("s")) + 1).args
    assert nodes.Total(*terms).is_positive
    assert Energy(*terms).is_positive is None and Energy(*terms).is_nonnegative is None

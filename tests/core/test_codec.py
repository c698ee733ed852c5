"""Records can be serialised, and their address follows their content and nothing else."""

import dataclasses
import json
import os
import pickle
import subprocess
import sys

import pytest
import sympy as sp

from derive.authoring.catalogue import built_in
from derive.authoring.loading import load
from derive.calculus.work import Work
from derive.calculus.worksheet import Worksheet
from derive.core.codec import NotData, address, decode, encode
from derive.core.entries import Text
from derive.core.variable import Var
from derive.verify.evidence import Evidence, Status
from support import ROOT, write_derivation

EXAMPLES = sorted(ROOT.glob("docs/examples/*.py"))
DERIVATIONS = [*built_in(), *(str(f) for f in EXAMPLES if b"Derivation(" in f.read_bytes())]
BODY = """
x, z = d.given("x", Interval(0, 1)), d.given("z")
twin = batch.twin(index="j")
m = d.let("m", batch.where(y, 1).mean(s * x), note="A mean.")
c = d.claim("c", batch.sum(twin.sum(s[twin])), batch.size * batch.sum(s))
d.example(c, {s: [1, 2]})
d.export("f", [s, y, x], [m])
"""


def through_json(value):
    return decode(json.loads(json.dumps(encode(value))))


def worked(record):
    sheet = Worksheet(record)
    return address([sheet.work(equation) for equation in record.equations], {Work: ["seconds"]})


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("what", DERIVATIONS, ids=os.path.basename)
def test_a_copy_of_a_record_has_its_address_and_works_out_alike(what):
    record = load(what).derivation
    copy = through_json(record)
    assert address(copy) == address(record)
    assert set(copy.inputs).isdisjoint(record.inputs)
    assert worked(copy) == worked(record)


def test_an_address_does_not_follow_what_the_process_did(tmp_path):
    file = write_derivation(tmp_path, BODY)
    first, second = (load(str(file)).derivation for _ in range(2))
    assert address(pickle.loads(pickle.dumps(first))) == address(first) == address(second)
    assert first.names["m"] != second.names["m"]
    program = (
        "import sys; from derive.authoring.loading import load; from derive.core.codec import *\n"
        "print(address(load(sys.argv[1]).derivation))"
    )
    seeded = os.environ | {"PYTHONHASHSEED": "7"}
    there = subprocess.check_output([sys.executable, "-c", program, file], env=seeded, cwd=ROOT)
    assert there.decode().strip() == address(first)


def test_every_edit_gives_another_address(tmp_path):
    edits = [
        ("", ""),
        ("Interval(0, 1)", "Interval.Lopen(0, 1)"),
        ("where(y, 1)", "where(y, -1)"),
        ("s * x", "s * x * (1 + Rational(1, 10**5000))"),
        ("A mean", "The mean"),
        ('index="j"', 'index="k"'),
        ("[1, 2]", "[2, 1]"),
        ("[s, y, x]", "[s, x, y]"),
        ("batch.sum(s))", "batch.sum(s), numeric=True)"),
        (
            'x, z = d.given("x", Interval(0, 1)), ',
            'z, x = d.given("z"), d.given("x", Interval(0, 1)) #',
        ),
    ]
    records = (load(str(write_derivation(tmp_path, BODY.replace(*edit)))) for edit in edits)
    assert len({address(loaded.derivation) for loaded in records}) == len(edits)


def test_an_attribute_that_no_one_listed_counts_and_survives():
    x = Var("x")
    before = address(x)
    x.shape = (2, 3)
    assert address(x) != before and through_json(x).shape == (2, 3)
    assert address(x, {Var: ["shape"]}) == before


def test_symbols_of_one_name_stay_apart_and_formulas_stay_as_they_were():
    x, other = Var("x"), Var("x")
    assert address(x * other) != address(x * x)
    assert (
        len({address(({*pair}, pair[0])) for pair in ([Var("x"), Var("x")] for _ in range(20))})
        == 1
    )
    formula = through_json(sp.Add(x, x, sp.floor(sp.S(3) / 2, evaluate=False), evaluate=False))
    assert len(formula.args) == 3 and formula.has(sp.floor)


def test_results_come_back_equal():
    value = {"a": (Evidence(Status.PROVED, "so"), [1.5, None, True], frozenset("ab"))}
    assert through_json(value) == value


@dataclasses.dataclass
class Theirs:
    number: int = 0


@pytest.mark.parametrize(
    "value", [len, Theirs(), sp.Function("f")(Var("x")), Text(lambda: 0, None, ""), sp.Float(0.5)]
)
def test_what_has_no_encoding_is_refused_and_never_passed_over(value):
    with pytest.raises(NotData):
        address(value)


@pytest.mark.parametrize("row", [["os:system", "true"], ["sympy.core.add:Add", "print(1)", "1"]])
def test_decoding_runs_no_text(row):
    with pytest.raises(NotData):
        decode({"root": ["formula", 0], "objects": [], "formulas": [row], "symbols": []})

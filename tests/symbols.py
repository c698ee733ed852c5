"""A stock of symbols for one-line derivations, and the verdict on one."""

from derive.authoring.loading import load
from derive.core.errors import DerivationError
from derive.verify.verifier import Verifier

SYMBOLS = """\
from sympy import *
from derive import *
d = Derivation("claims")
B = d.batch("B"); J = B.twin(index="j"); K = d.axis("K"); L = K.twin(index="l")
s, u, y, c = B.column("s"), B.column("u"), B.labels("y"), B.choice("c", K)
pos, neg = B.where(y, 1), B.where(y, -1)
Z, W, b = d.array("Z", [B, K]), d.array("W", [K, L]), d.array("b", [K])
x, k, z = d.given("x"), d.given("k"), d.given("z")
r, t = d.given("r", Interval.open(0, oo)), d.given("t", Interval.open(0, oo))
p, q = d.given("p", Interval.open(0, 1)), d.given("q", Interval.open(0, 1))
a, whole = d.given("a", Interval(0, oo)), d.given("whole", S.Integers)
n, m = d.given("n", S.Naturals), d.given("m", S.Naturals)
def C(left, right, relation="=", name="f", **options):
    return d.claim(name, left, right, relation=relation, **options)
"""


def evidence_for(code, folder):
    """The evidence for the equation `f` of a file, or the error that refuses the file."""
    path = folder / "claims.py"
    path.write_text(SYMBOLS + code + "\n", encoding="utf-8")
    try:
        record = load(str(path)).derivation
        return Verifier(record).evidence(record.names["f"])
    except DerivationError as error:
        return error

"""Proofs of inequalities, and of identities that need cases."""

from derive.verify.inequalities.prover import prove

__all__ = ["prove"]

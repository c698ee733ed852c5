"""Proofs of inequalities, and of identities that need cases."""

from derive.verify.inequalities.prover import holds

__all__ = ["holds"]

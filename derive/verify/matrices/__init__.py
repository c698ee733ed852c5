"""Proofs about matrices of any size."""

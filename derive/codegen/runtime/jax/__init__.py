"""The runtime of the JAX target. Shapes are fixed, so masks stand in for indices."""

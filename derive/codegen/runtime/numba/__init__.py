"""The runtime of the Numba target: scalar kernels, and the routines that its loops call."""

"""The back end of explicit loops, which Numba compiles."""

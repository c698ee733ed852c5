"""The NumPy routines that the PyTorch target wraps."""

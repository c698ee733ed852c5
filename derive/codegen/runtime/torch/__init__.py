"""The runtime of the PyTorch target. It extends that of NumPy, which serves the CPU."""

"""Results and their working in matrix notation."""

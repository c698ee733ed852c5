"""What the letters of a statement stand for."""

"""What an author calls. It checks what was typed, and yields a frozen record."""

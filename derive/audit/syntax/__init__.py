"""From spans to statements and trees, with no knowledge of what a letter means."""

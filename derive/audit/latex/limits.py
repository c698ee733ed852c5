"""How much an audit takes on, and the error for an equation that it cannot read."""

FILE_BYTES = 5_000_000
TOTAL_BYTES = 20_000_000
FILES = 2_000
INPUT_DEPTH = 30
EXPANSION_TOKENS = 100_000  # from the macros of one equation or one paragraph
TOTAL_EXPANSION_TOKENS = 5_000_000
EQUATION_TOKENS = 20_000
NESTING = 40
DIGITS = 200  # in a number as typed
EXPONENT = 1_000
TERMS = 200  # in a sum whose limits are numbers
SECONDS = 10.0  # to compare the sides of one equality; a proof gets half as much again


class Unreadable(Exception):
    """The notation is unknown or ambiguous. The message names the token."""

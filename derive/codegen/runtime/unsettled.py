"""The refusal of a module that integrates. An integral that is not settled is NaN."""

_UNDEFINED = (
    "an integral or a series cannot be found to nine digits for this input, "
    "or the formula is undefined there, or leaves the range of floats on the way"
)

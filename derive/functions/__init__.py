"""One record for each function, in a file for each family."""

from derive.functions import bessel, beta, elementary, gamma  # noqa: F401  (they register records)
from derive.functions.incomplete import betaincinv, gammainc, gammaincinv
from derive.functions.logistic import sigmoid
from derive.functions.normal import Phi, Phi_inv, phi
from derive.functions.record import RECORDS, Function, Primitive, record_of, slope_of
from derive.functions.student import student_cdf, student_quantile

# The functions that a formula may use. The others belong to generated code.
PUBLIC = {head: record for head, record in RECORDS.items() if not issubclass(head, Primitive)}

__all__ = [
    "PUBLIC",
    "RECORDS",
    "Function",
    "Phi",
    "Phi_inv",
    "betaincinv",
    "gammainc",
    "gammaincinv",
    "phi",
    "record_of",
    "sigmoid",
    "slope_of",
    "student_cdf",
    "student_quantile",
]

"""Textbook facts about matrices, each with a near miss that is false."""

MATRICES = """\
D, F = d.axis("D"), d.axis("F")
A, G, H = (d.array(name, [D, D]) for name in "AGH")
U, V, Y = d.array("U", [D, F]), d.array("V", [D, F]), d.array("Y", [F, D])
P, Q = (d.array(name, [D, D], PositiveDefinite) for name in "PQ")
R, M = d.array("R", [F, F], PositiveDefinite), d.array("M", [D, D], Symmetric)
e, v, w = d.array("e", [D]), d.array("v", [D]), d.array("w", [F])
h = d.array("h", [D], Interval.open(0, oo))
I, IF, inv = D.identity, F.identity, inverse
"""

# name: (left side, relation, right side, a wrong right side)
TEXTBOOK = {
    "transpose of a product": ("(A @ U).T", "=", "U.T @ A.T", "U.T @ A"),
    "inverse of a product": (
        "inv(A @ G @ H)",
        "=",
        "inv(H) @ inv(G) @ inv(A)",
        "inv(A) @ inv(G) @ inv(H)",
    ),
    "inverse of a transpose": ("inv(A.T)", "=", "inv(A).T", "inv(A)"),
    "inverse of an inverse": ("inv(inv(A + G))", "=", "A + G", "A + G.T"),
    "resolvent": ("inv(A) - inv(G)", "=", "inv(A) @ (G - A) @ inv(G)", "inv(A) @ inv(G) @ (G - A)"),
    "harmonic sum": ("inv(inv(P) + inv(Q))", "=", "P @ inv(P + Q) @ Q", "P @ Q @ inv(P + Q)"),
    "Searle": ("P - P @ inv(P + Q) @ P", "=", "Q - Q @ inv(P + Q) @ Q", "Q - P @ inv(P + Q) @ Q"),
    "Woodbury": (
        "inv(A + U @ R @ V.T)",
        "=",
        "inv(A) - inv(A) @ U @ inv(inv(R) + V.T @ inv(A) @ U) @ V.T @ inv(A)",
        "inv(A) - inv(A) @ U @ inv(R + V.T @ inv(A) @ U) @ V.T @ inv(A)",
    ),
    "Sherman-Morrison": (
        "inv(A + outer(e, v))",
        "=",
        "inv(A) - inv(A) @ outer(e, v) @ inv(A) / (1 + v @ inv(A) @ e)",
        "inv(A) - inv(A) @ outer(e, v) @ inv(A) / (1 + e @ inv(A) @ v)",
    ),
    "push-through": ("inv(I + U @ Y) @ U", "=", "U @ inv(IF + Y @ U)", "U @ inv(IF + Y @ U).T"),
    "kernel ridge": (
        "inv(U.T @ U + r * IF) @ U.T",
        "=",
        "U.T @ inv(U @ U.T + r * I)",
        "U.T @ inv(U @ U.T + I / r)",
    ),
    "Kalman gain": (
        "inv(inv(P) + U @ inv(R) @ U.T) @ U @ inv(R)",
        "=",
        "P @ U @ inv(U.T @ P @ U + R)",
        "P @ U @ inv(U.T @ P @ U + inv(R))",
    ),
    "Hua": ("inv(A + A @ inv(G) @ A) + inv(A + G)", "=", "inv(A)", "inv(G)"),
    "hat matrix": (
        "(U @ inv(U.T @ U) @ U.T) @ (U @ inv(U.T @ U) @ U.T)",
        "=",
        "U @ inv(U.T @ U) @ U.T",
        "I",
    ),
    "diagonal inverse": ("inv(diag(h)) @ v", "=", "v / h", "v * h"),
    "cyclic trace": ("trace(A @ U @ Y @ G)", "=", "trace(Y @ G @ A @ U)", "trace(Y @ A @ G @ U)"),
    "trace of a similar matrix": ("trace(inv(G) @ A @ G)", "=", "trace(A)", "trace(G)"),
    "trace trick": (
        "v @ inv(A) @ e",
        "=",
        "trace(inv(A) @ outer(e, v))",
        "trace(inv(A) @ outer(v, e))",
    ),
    "rank of a projection": ("trace(U @ inv(U.T @ U) @ U.T)", "=", "F.size", "D.size"),
    "Frobenius norm": ("trace(U.T @ U)", "=", "D.sum(F.sum(U**2))", "D.sum(F.sum(U))**2"),
    "determinant of a product": ("det(A @ G.T)", "=", "det(A) * det(G)", "det(A) + det(G)"),
    "determinant of an inverse": ("det(inv(A + G))", "=", "1 / det(A + G)", "1 / det(A - G)"),
    "determinant of a multiple": (
        "logdet(r * P)",
        "=",
        "D.size * log(r) + logdet(P)",
        "log(r) + logdet(P)",
    ),
    "Sylvester": ("det(I + U @ Y)", "=", "det(IF + Y @ U)", "det(IF - Y @ U)"),
    "determinant lemma": (
        "det(A + outer(e, v))",
        "=",
        "det(A) * (1 + v @ inv(A) @ e)",
        "det(A) * (1 + v @ A @ e)",
    ),
    "its general form": (
        "logdet(P + U @ R @ U.T)",
        "=",
        "logdet(P) + logdet(R) + logdet(inv(R) + U.T @ inv(P) @ U)",
        "logdet(P) + logdet(inv(R) + U.T @ inv(P) @ U)",
    ),
    "similar determinants": (
        "det(inv(G) @ A @ G - k * I)",
        "=",
        "det(A - k * I)",
        "det(A + k * I)",
    ),
    "diagonal determinant": ("logdet(diag(h))", "=", "D.sum(log(h))", "log(D.sum(h))"),
    "completing the square": (
        "v @ P @ v - 2 * e @ v",
        "=",
        "(v - inv(P) @ e) @ P @ (v - inv(P) @ e) - e @ inv(P) @ e",
        "(v - inv(P) @ e) @ P @ (v - inv(P) @ e) - e @ P @ e",
    ),
    "slope of a quadratic form": ("partial(v @ A @ v, v)", "=", "(A + A.T) @ v", "2 * A @ v"),
    "slope of a trace": (
        "partial(trace(A @ U @ R @ U.T), U)",
        "=",
        "(A + A.T) @ U @ R",
        "2 * A @ U @ R",
    ),
    "slope of a log-determinant": (
        "partial(logdet(U.T @ U + R), U)",
        "=",
        "2 * U @ inv(U.T @ U + R)",
        "U @ inv(U.T @ U + R)",
    ),
    "Jacobi": (
        "partial(det(A + k * G), k)",
        "=",
        "det(A + k * G) * trace(inv(A + k * G) @ G)",
        "trace(inv(A + k * G) @ G)",
    ),
    "slope of an inverse": (
        "partial(inv(A + k * G), k)",
        "=",
        "-inv(A + k * G) @ G @ inv(A + k * G)",
        "-G @ inv(A + k * G) @ inv(A + k * G)",
    ),
    "slope through an inverse": (
        "partial(e @ inv(A) @ v, A)",
        "=",
        "-inv(A).T @ outer(e, v) @ inv(A).T",
        "-inv(A) @ outer(e, v) @ inv(A)",
    ),
    "symmetric slope": ("partial(trace(A @ M), M)", "=", "(A + A.T) / 2", "A.T"),
    "Mahalanobis distance": ("(e - v) @ inv(P + Q) @ (e - v)", ">=", "0", "1"),
    "Gram matrix": ("w @ U.T @ P @ U @ w", ">=", "0", "1"),
    "trace of two definite matrices": ("trace(P @ inv(Q))", ">", "0", "D.size"),
    "definite determinant": ("det(P + U @ U.T)", ">", "0", "1"),
}

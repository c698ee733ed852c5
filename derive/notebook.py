from derive.core import derivation


class Derivation(derivation.Derivation):
    pass

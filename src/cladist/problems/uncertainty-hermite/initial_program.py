"""Find a sum of Hermite polynomials whose last sign change comes early."""

import math


# EVOLVE-BLOCK-START
def coefficients(terms):
    """Return the weights of H0, H4, H8 and so on, from what each should add at 0."""
    at_zero = [1.0, 0.5, 0.25] + [0.1] * terms
    return [at_zero[k] * math.factorial(2 * k) / math.factorial(4 * k) for k in range(terms)]


# EVOLVE-BLOCK-END

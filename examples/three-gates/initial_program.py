# EVOLVE-BLOCK-START
def sine(x):
    """Approximate sin(x) for |x| <= pi/2, with the first terms of its Taylor series."""
    square = x * x
    return x * (1.0 - square * (0.1667 - square * 0.0083))


# EVOLVE-BLOCK-END

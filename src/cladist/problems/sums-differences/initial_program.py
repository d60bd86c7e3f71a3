"""Find a set of integers with many more differences than sums."""


# EVOLVE-BLOCK-START
def members():
    """Return integers from 0 up, with gaps that widen."""
    return sorted({round(0.5 * k + 0.2 * k**1.5) for k in range(20)})


# EVOLVE-BLOCK-END

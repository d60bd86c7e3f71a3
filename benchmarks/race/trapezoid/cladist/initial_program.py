# EVOLVE-BLOCK-START
def pack():
    """Put equal circles on a grid."""
    return [(0.06 + 0.11 * (i % 10), 0.06 + 0.11 * (i // 10), 0.05) for i in range(57)]


# EVOLVE-BLOCK-END

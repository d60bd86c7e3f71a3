"""Choose the tile sizes with which a fixed kernel multiplies an m x k by a k x n matrix."""


# EVOLVE-BLOCK-START
def tiles(m, n, k):
    """Return (tile_m, tile_n, tile_k)."""
    return 64, 64, 64


# EVOLVE-BLOCK-END

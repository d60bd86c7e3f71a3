"""Choose a bin for each item as it arrives."""

import numpy as np


# EVOLVE-BLOCK-START
def priority(item, free):
    """Best fit: prefer the bin that the item leaves fullest."""
    left = free - item
    return -left


# EVOLVE-BLOCK-END


_free_space = []


def start(sequences, items, capacity):
    """Give each sequence as many empty bins as it has items."""
    _free_space[:] = np.full((sequences, items), float(capacity))


def place(arrivals):
    """Pack the next item of each sequence, and return the bins chosen."""
    chosen = []
    for item, free in zip(arrivals, _free_space, strict=True):
        fitting = np.flatnonzero(free >= item)
        best = int(fitting[np.argmax(priority(item, free[fitting]))])
        free[best] -= item
        chosen.append(best)
    return chosen

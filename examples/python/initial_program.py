"""Choose items for a knapsack, greedily."""


# EVOLVE-BLOCK-START
def priority(value, weight):
    """Return how early to try an item. The highest comes first."""
    return value - 0.1 * weight


# EVOLVE-BLOCK-END


def choose(items, capacity):
    chosen = []
    for index in sorted(range(len(items)), key=lambda i: priority(*items[i]), reverse=True):
        if items[index][1] <= capacity:
            capacity -= items[index][1]
            chosen.append(index)
    return chosen

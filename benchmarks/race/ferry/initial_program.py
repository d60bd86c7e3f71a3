# EVOLVE-BLOCK-START
def choose(vehicle, lanes, left):
    """Take the emptiest lane that the vehicle may use."""
    allowed = (1, 2) if vehicle["tall"] else (0, 1, 2, 3)
    return min(allowed, key=lambda lane: sum(each["length"] for each in lanes[lane]))


# EVOLVE-BLOCK-END

# EVOLVE-BLOCK-START
class Policy:
    """Decides what a cache of `size` keys evicts."""

    def __init__(self, size):
        self.clock = 0
        self.last_used = {}
        self.uses = {}

    def touch(self, key):
        """Note a request for a key, which is now in the cache."""
        self.clock += 1
        self.last_used[key] = self.clock
        self.uses[key] = self.uses.get(key, 0) + 1

    def evict(self):
        """Return a key of the full cache, which then leaves it."""
        key = min(self.last_used, key=lambda key: self.last_used[key] + 2.0 * self.uses[key])
        del self.last_used[key]
        return key


# EVOLVE-BLOCK-END

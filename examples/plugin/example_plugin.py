"""A strategy and a proposer. Install this folder, and name them in the settings."""

import re

from cladist.plugins import Plan, Proposal, Rejected

_BLOCK = re.compile(r"(?<=EVOLVE-BLOCK-START).*?(?=EVOLVE-BLOCK-END)", re.DOTALL)
_NUMBER = re.compile(r"(?<![\w.])\d+\.\d+")


class Tournament:
    """Builds on the best of three programs that are drawn at random."""

    def __init__(self, settings):
        self.ranks = {}

    def select(self, rng, capacity):
        drawn = rng.choices(list(self.ranks) or [0], k=3)
        parent = max(drawn, key=self.ranks.get) if self.ranks else 0
        if capacity.can_call:
            return Plan("edit", parent, model=rng.choice(capacity.models))
        return Plan("mutate", parent) if capacity.can_mutate and not capacity.models else None

    def observe(self, plan, outcome):
        if outcome.rank is not None:
            self.ranks[outcome.number] = outcome.rank


class Nudge:
    """Scales each decimal number of the evolve blocks a little. It needs no model."""

    def __init__(self, settings):
        pass

    async def propose(self, brief, ask, rng):
        def nudged(block):
            return _NUMBER.sub(lambda it: f"{float(it[0]) * rng.uniform(0.8, 1.25):f}", block[0])

        files = {path: _BLOCK.sub(nudged, text) for path, text in brief.parent.files.items()}
        if files == brief.parent.files:
            return Rejected("no_change", "There is no number to change.")
        return Proposal(files, "Nudge the numbers")

"""The proposer that changes no code: its job is handed other objects, or polishes one."""

from random import Random

from cladist.core.attempts import Brief, Proposal
from cladist.core.constructions import POLISH, label_of
from cladist.core.protocols import Ask


class RerunProposer:
    async def propose(self, brief: Brief, ask: Ask, rng: Random) -> Proposal:
        plan, number = brief.plan, brief.parent.number
        what = "Polish the construction of" if plan.proposer == POLISH else "Rerun"
        where = f" at {label_of(plan.detail['size'])}" if plan.detail["size"] else ""
        return Proposal(brief.parent.files, f"{what} program {number}{where}")

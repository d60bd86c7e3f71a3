"""What a plug-in implements and is handed, and the contract tests that it should pass."""

from cladist.core.attempts import Brief, Capacity, Outcome, Plan, Program, Proposal, Rejected
from cladist.core.models import Prompt, Reply
from cladist.core.protocols import Ask, Proposer, Strategy
from cladist.core.settings import Settings
from cladist.experiment.contracts import check_proposer, check_strategy

__all__ = [
    "Ask",
    "Brief",
    "Capacity",
    "Outcome",
    "Plan",
    "Program",
    "Prompt",
    "Proposal",
    "Proposer",
    "Rejected",
    "Reply",
    "Settings",
    "Strategy",
    "check_proposer",
    "check_strategy",
]

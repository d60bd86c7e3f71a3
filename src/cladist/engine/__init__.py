"""The lifecycle of one experiment: proposals, budgets, leases and confirmation."""

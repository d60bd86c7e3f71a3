"""Stands in for the part of ShinkaEvolve that its evaluators import."""

from shinka.core.wrap_eval import run_shinka_eval

__all__ = ["run_shinka_eval"]

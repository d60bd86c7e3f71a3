"""Assembles a run, a check or a worker from the parts below."""

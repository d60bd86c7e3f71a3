"""Acquire, evaluate, submit."""

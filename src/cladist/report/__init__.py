"""Summaries, patches and exports of a stored experiment."""

"""Proposers: how to change a program."""

"""Moved to ``cladist.compat.formats``."""

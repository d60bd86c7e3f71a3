"""Records, settings, errors and the protocols that join the parts."""

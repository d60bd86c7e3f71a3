"""The Python interface: ``evolve``, ``resume``, and ask and tell."""

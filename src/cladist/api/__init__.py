"""The Python interface, and the assembly that it shares with the command."""

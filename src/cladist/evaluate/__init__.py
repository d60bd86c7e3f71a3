"""The harness: three gates in a sandbox."""

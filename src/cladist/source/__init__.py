"""Program text: evolve blocks, edits and fingerprints. Pure functions only."""

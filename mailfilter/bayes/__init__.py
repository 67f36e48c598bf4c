"""Extract to features, and counts to a score and its clues. No I/O."""
